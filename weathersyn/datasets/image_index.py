"""Finding the image that a label belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from weathersyn.datasets.model import Split
from weathersyn.datasets.paths import (
    IMAGE_FOLDER,
    LABEL_FOLDER,
    SPLIT_WORD,
    fold,
    folder_of,
    is_image,
    split_named_in,
    stem_of,
)

_FEW_NAMESAKES = 8


class Mention(NamedTuple):
    """How a file names an image."""

    name: str
    """With forward slashes."""
    folder: str
    """Of the file that names it."""
    hints: str = ""
    """Further names that the image's folders may have, joined by slashes."""
    split: Split | None = None
    """The split that the file's own path names. The image must not lie in another."""
    listed_in: Split | None = None
    """The split that the labels state, which only breaks ties."""
    is_stem: bool = False


class Fit(NamedTuple):
    """How well an image answers a mention. Greater is better."""

    exact_path: bool
    shared_folders: int
    same_split: bool
    same_file_name: bool
    no_other_folder: bool

    @property
    def by_folders(self) -> tuple[int, bool]:
        return self.shared_folders, self.no_other_folder


class _Place(NamedTuple):
    """The folder names that tell images apart, and the split."""

    folders: frozenset[str]
    split: Split | None


class ImageMatch(NamedTuple):
    names: list[str]
    """More than one means that the files do not tell which is meant."""
    fit: Fit
    place: _Place


_NO_FIT = Fit(False, 0, False, False, False)


class ImageIndex:
    """Images by stem. Labels name them unreliably: by another machine's path, or with another suffix or case."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_folder_name: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._folders_with_namesakes: set[str] = set()
        self._exact = set(names)
        for name in names:
            self._by_stem[fold(stem_of(name))].append(name)
        for stem, namesakes in self._by_stem.items():
            if len(namesakes) > 1:
                self._folders_with_namesakes.update(map(folder_of, namesakes))
            if len(namesakes) > _FEW_NAMESAKES:
                for name in namesakes:
                    for part in _telling_names(folder_of(name)):
                        self._by_folder_name[part, stem].append(name)

    def has_stem(self, stem: str) -> bool:
        return fold(stem) in self._by_stem

    def match(self, mentions: Sequence[Mention]) -> list[ImageMatch]:
        """The images that each mention means.

        A label whose own image is missing must not take a namesake, such as a mask or another video's frame. The
        other labels show where its image should have been.
        """
        matches = list(map(self._best, mentions))
        reached: dict[tuple[_Place, str], Fit] = {}
        for names, fit, place in matches:
            if len(names) == 1:
                key = place, folder_of(names[0])
                reached[key] = max(fit, reached.get(key, fit))
        best_of_place: dict[_Place, Fit] = defaultdict(lambda: _NO_FIT)
        best_of_folder: dict[str, tuple[int, bool]] = defaultdict(lambda: _NO_FIT.by_folders)
        shared_at_depth: dict[int, int] = defaultdict(int)
        for (place, folder), fit in reached.items():
            best_of_place[place] = max(fit, best_of_place[place])
            best_of_folder[folder] = max(fit.by_folders, best_of_folder[folder])
            shared_at_depth[len(place.folders)] = max(fit.shared_folders, shared_at_depth[len(place.folders)])

        def is_plausible(folder: str, mention: Mention, fit: Fit, place: _Place) -> bool:
            has_closer_labels = fit.by_folders < best_of_folder[folder]
            if folder not in self._folders_with_namesakes:
                return not has_closer_labels or (fit.same_file_name and "/" not in mention.name)
            belongs_elsewhere = reached.get((place, folder), fit) < best_of_place[place]
            lacks_own_folder = not fit.no_other_folder and fit.shared_folders < shared_at_depth[len(place.folders)]
            return not (has_closer_labels or belongs_elsewhere or lacks_own_folder)

        for mention, (names, fit, place) in zip(mentions, matches, strict=True):
            if not fit.exact_path:
                names[:] = [name for name in names if is_plausible(folder_of(name), mention, fit, place)]
        return matches

    def _best(self, mention: Mention) -> ImageMatch:
        named = mention.name.removeprefix("./")
        folder, _, base = named.rpartition("/")
        place = _place(mention.folder, mention.hints, folder, mention.split)
        split = place.split or mention.listed_in
        stem, has_suffix = fold(base), is_image(base)
        if has_suffix and not (mention.is_stem and stem in self._by_stem):  # `a.png.txt` may label `a.png.jpg`
            for path in (f"{mention.folder}/{named}".lstrip("/"), folder and named):
                if path in self._exact:
                    return ImageMatch([path], _fit(place.folders, split, folder_of(path), True, True), place)
            stem = fold(stem_of(base))
        namesakes = self._by_stem.get(stem, [])
        if len(namesakes) > _FEW_NAMESAKES:  # or every frame of a video would be compared with every other video's
            near = (self._by_folder_name.get((part, stem)) for part in sorted(place.folders))
            namesakes = min(filter(None, near), key=len, default=namesakes)
        if folder and not has_suffix:  # a reader's own name for a frame: its video's folder must be there
            video = fold(folder.rpartition("/")[2])
            namesakes = [name for name in namesakes if video in fold(name) or "/" not in name]
        if mention.split:
            allowed = (mention.split, place.split, None)
            in_split = [name for name in namesakes if split_named_in(folder_of(name)) in allowed]
            if in_split or split_named_in(mention.folder):
                namesakes = in_split
            else:  # a COCO file may cut its own split from another's folder, but then it names the image in full
                namesakes = [name for name in namesakes if f"/{name}".endswith(f"/{named}")]
        best, found = _NO_FIT, []
        for name in namesakes:
            its_folder, _, its_base = name.rpartition("/")
            fit = _fit(place.folders, split, its_folder, False, its_base == base)
            if fit > best:
                best, found = fit, [name]
            elif fit == best:
                found.append(name)
        if len(found) > 1:  # Linux can hold `a.jpg` beside `A.jpg`
            found = [name for name in found if stem_of(name) in (base, stem_of(base))] or found
        return ImageMatch(found, best, place)


@lru_cache(maxsize=4096)
def _telling_names(folder: str) -> frozenset[str]:
    """A folder without the parts that differ between an image and its label: `labels/valid` is `images/val`."""
    parts = set(fold(folder).split("/")) - {"", ".", ".."}
    return frozenset(
        part for part in parts if not any(kind.fullmatch(part) for kind in (IMAGE_FOLDER, LABEL_FOLDER, SPLIT_WORD))
    )


@lru_cache(maxsize=4096)
def _place(label_folder: str, hints: str, named_folder: str, split: Split | None) -> _Place:
    return _Place(_telling_names(f"{label_folder}/{hints}/{named_folder}"), split_named_in(named_folder) or split)


@lru_cache(maxsize=4096)
def _fit(wanted: frozenset[str], split: Split | None, image_folder: str, exact_path: bool, same_file_name: bool) -> Fit:
    found = _telling_names(image_folder)
    same_split = split is not None and split == split_named_in(image_folder)
    may_be_masks = any(map(LABEL_FOLDER.fullmatch, image_folder.split("/")))
    no_other_folder = found <= wanted and not may_be_masks
    return Fit(exact_path, len(found & wanted), same_split, same_file_name, no_other_folder)
