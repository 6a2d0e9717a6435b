"""Steps borrowed from imgaug and Albumentations, and our steps lent to Albumentations."""
