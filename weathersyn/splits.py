"""The names of the splits."""

from typing import Literal

Split = Literal["train", "val", "test"]

SPLITS: tuple[Split, ...] = ("train", "val", "test")
"""In rising order of protection: where related images lie in two splits, the later one keeps them."""
