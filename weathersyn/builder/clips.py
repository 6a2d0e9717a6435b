"""The frames of a dataset's sequences, for a recipe that asks for steady weather."""

from collections import defaultdict

from msgspec import Struct

from weathersyn.datasets.duplicates.sequences import frame_numbers
from weathersyn.datasets.model import Sample
from weathersyn.depth.photo import Photo
from weathersyn.depth.view import Moment


class ClipFrame(Struct, frozen=True, gc=False):
    clip: str
    """What the frame's seeds derive from, in the place of its own name."""
    moment: Moment
    first: Photo | None
    """The clip's first frame, whose horizon and bonnet hold for all. None if no effect uses depth."""


def clip_frames(samples: list[Sample], photos: dict[str, Photo], fps: float) -> dict[str, ClipFrame]:
    """By name, for each image that is in a group."""
    clips: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if sample.group:
            clips[sample.group].append(sample.name)
    frames = {}
    for clip, names in clips.items():
        ordered = sorted(zip(frame_numbers(names), names, strict=True))
        first = next((photos[name] for _, name in ordered if name in photos), None)
        for number, name in ordered:
            frame = number - ordered[0][0]
            frames[name] = ClipFrame(clip, Moment(frame, frame / fps), first)
    return frames
