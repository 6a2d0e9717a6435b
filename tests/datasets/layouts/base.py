"""What a reader must find in an image of 96x64 pixels."""

from typing import NamedTuple

from tests.helpers import put_images

PERSON = ("person", 12, 8, 36, 56)
PERSON_ROW = "0.25 0.5 0.25 0.75\n"


class LabelledSplit(NamedTuple):
    split: str | None
    objects: list
    """Class, corners and, if it has any, attributes."""
    ignored: list = []
    attributes: dict = {}


def with_images(root, expected, *others):
    put_images(root, *expected, *others)
    return expected
