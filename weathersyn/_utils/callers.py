"""Which library is calling, for those that say in no other way what they hand over."""

import sys
from collections.abc import Iterator
from types import FrameType


def calling_modules() -> Iterator[str]:
    """The module of each call that led to the function that iterates over this, from the nearest."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        yield frame.f_globals.get("__name__", "")
        frame = frame.f_back
