"""Networks, training and export: the only package that uses Ultralytics."""

PADDING_GREY = 114
"""Of the bars around a letterboxed image, in training and in inference."""
