"""A folder of images without labels."""

from collections.abc import Iterator

from weathersyn.datasets.formats.base import Entry, Format, Labels


def read(labels: Labels) -> Iterator[Entry]:
    return (Entry(name, name, []) for name in labels.images.names)


FORMAT = Format("images", {}, read, file_per_image=True)
