"""Networks, training and export: the only package that uses Ultralytics."""
