"""Finding the image that a label belongs to."""

from collections import defaultdict
from functools import lru_cache

from weathersyn.datasets.layout import IMAGE_FOLDER, LABEL_FOLDER, fold, folder_of, is_image, split_named_in, stem_of


class ImageIndex:
    """Images by stem. Labels name them unreliably: by another machine's path, or with another suffix or case."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._exact = set(names)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
        for name in names:
            self._by_stem[fold(stem_of(name))].append(name)
        for stem, namesakes in self._by_stem.items():
            if len(namesakes) > 1:
                for name in namesakes:
                    self._by_place[_place(folder_of(name)), stem].append(name)

    def has_stem(self, stem: str) -> bool:
        return fold(stem) in self._by_stem

    def find(self, named: str, label_folder: str, split: str | None) -> tuple[list[str], int]:
        """The images that best fit a name given in a label file, and how well: higher is better.

        More than one means that the files do not tell which is meant.
        """
        folder, _, base = named.rpartition("/")
        stem = fold(stem_of(base) if is_image(base) else base)
        namesakes = self._by_stem.get(stem, [])
        place = _place(f"{label_folder}/{folder}")
        if len(namesakes) > 1:
            beside = f"{label_folder}/{named}".lstrip("/")
            if beside in self._exact:
                return [beside], CERTAIN
            namesakes = (
                self._by_place.get((place, stem))
                or (self._by_place.get((_place(folder), stem)) if folder else None)
                or namesakes
            )
        if folder and not is_image(base):  # a reader's own name for a frame: its video's folder must be there
            video = fold(folder.rpartition("/")[2])
            namesakes = [name for name in namesakes if video in fold(name) or "/" not in name]
        if split:
            place += (split,)
            same_split = [name for name in namesakes if split_named_in(folder_of(name)) in (split, None)]
            # A COCO file may cut its own split from another's folder, but then it names the image in full.
            namesakes = same_split or [name for name in namesakes if f"/{name}".endswith(f"/{named}")]
        if not namesakes:
            return [], 0
        fits = [_fit(place, folder_of(name)) + (name.rpartition("/")[2] == base) for name in namesakes]
        best = max(fits)
        return [name for name, fit in zip(namesakes, fits, strict=True) if fit == best], best


CERTAIN = (1 << 20) + 1
"""A fit is odd if the file name matched in full."""


@lru_cache(maxsize=4096)
def _place(folder: str) -> tuple[str, ...]:
    """A folder without the parts that differ between an image and its label: `labels/valid` is `images/val`."""
    parts = (part for part in fold(folder).split("/") if part not in ("", ".", ".."))
    return tuple(part for part in parts if not IMAGE_FOLDER.fullmatch(part) and not LABEL_FOLDER.fullmatch(part))


@lru_cache(maxsize=4096)
def _fit(label_place: tuple[str, ...], image_folder: str) -> int:
    wanted, found = set(label_place), set(_place(image_folder))
    split = split_named_in(image_folder)
    shared = len(wanted & found) + (split in wanted and split not in found)
    return 4 * shared - 2 * bool(found - wanted)
