"""From a folder to a dataset: detect the format, pair labels with images, and unpack archives."""
