"""Steps borrowed from imgaug and Albumentations."""
