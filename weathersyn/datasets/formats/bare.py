"""A folder of images without labels, or with mask images alone."""

from collections.abc import Iterator

from weathersyn.datasets.formats.base import Entry, Format, Labels
from weathersyn.datasets.formats.yolo_config import apply_config


def read(labels: Labels) -> Iterator[Entry]:
    if labels.masks and (config := apply_config(labels)):  # Ultralytics' layout for semantic segmentation
        labels.classes += config.names.values()
    return (Entry(name, name, []) for name in labels.images.names)


FORMAT = Format("images", {}, read, file_per_image=True)
