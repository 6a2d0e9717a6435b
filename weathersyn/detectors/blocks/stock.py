"""Ultralytics' own layers, built as YOLOv8 and RepVGG have them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from torch import nn
from ultralytics.nn.modules import SPPF, C2f, Conv, Detect, RepConv


@contextmanager
def class_default(owner: type, name: str, value: object) -> Iterator[None]:
    """Ultralytics keeps some choices on its classes, where the last model built in this process left them."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def c2f(channels: int, width: int, shortcut: bool = False, repeats: int = 1) -> C2f:
    return C2f(channels, width, repeats, shortcut)


def sppf(channels: int, width: int, kernel: int) -> SPPF:
    block = SPPF(channels, width, kernel)
    block.cv1.act = Conv.default_act  # the class follows YOLO26, which has none here
    return block


def rep(channels: int) -> RepConv:
    """The block of "RepVGG: Making VGG-style ConvNets Great Again". `bn` is its identity branch."""
    return RepConv(channels, channels, act=nn.ReLU(), bn=True)


def detect(channels: Sequence[int], classes: int, kind: str = "classic") -> Detect:
    """YOLOv8's "classic" head, or YOLO11's "light" one, whose class branch is depthwise."""
    classic = {"classic": True, "light": False}[kind]
    with class_default(Detect, "legacy", classic):
        return Detect(classes, ch=channels)
