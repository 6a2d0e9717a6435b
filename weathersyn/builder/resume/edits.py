"""Finding what a user has corrected in a built dataset, which a rebuild would discard."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from weathersyn._utils.caching import path_sha256
from weathersyn._utils.output import edited_files
from weathersyn.builder.resume.journal import joined_sha256
from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.duplicates.fingerprints import fingerprint
from weathersyn.datasets.duplicates.scene_records import SCENES_FILE
from weathersyn.datasets.images import ImageError, is_whole, read_bytes, read_header
from weathersyn.datasets.manifest import MANIFEST, RECIPE_FILE, ManifestLine, is_built
from weathersyn.datasets.model import Sample
from weathersyn.datasets.problems import PROBLEMS_FILE
from weathersyn.recipe.schema import Recipe

_RECORDS = MANIFEST, PROBLEMS_FILE, SCENES_FILE
"""Which nobody corrects, so that a change to them is damage."""


def edits_in(out: Path, doubted: list[ManifestLine], recipe: Recipe) -> list[str]:
    """`doubted` are the lines of its manifest that may not fit their files. What is missing or broken is no edit."""
    built = BuiltDataset(out)
    checksums = built.checksums
    described = (name for name in checksums if name not in _RECORDS and (out / name).is_file())
    edited = [name for name in described if path_sha256(out / name) != checksums[name]]
    if RECIPE_FILE in edited and _is_being_built(built, recipe):
        edited.remove(RECIPE_FILE)
    if not is_built(out) or any(not line.labels_sha256 for line in doubted):  # only their times can tell
        edited += (name for name in edited_files(out) if name.startswith(("labels/", "voc/", "masks")))
    with_voc = built.has_voc
    for line in doubted:
        with suppress(OSError):
            edited += _edits_of(out, line, with_voc)
    return list(dict.fromkeys(edited))


def _is_being_built(built: BuiltDataset, recipe: Recipe) -> bool:
    """A user who edits a build's own recipe and builds from it loses nothing."""
    return bool(recipe.built_with) and recipe.built_with == built.recipe.get("built_with")


def _edits_of(out: Path, line: ManifestLine, with_voc: bool) -> Iterator[str]:
    image, *labels = line.files(with_voc)
    if (out / image).is_file() and path_sha256(out / image) != line.sha256 and _is_sound(f"{out}/{image}"):
        yield image
    present = [name for name in labels if (out / name).is_file()]
    if line.labels_sha256 and line.labels_sha256 != joined_sha256([f"{out}/{name}" for name in present]):
        # They have one hash between them, so their times tell which it was.
        written = (out / MANIFEST).stat().st_mtime_ns
        touched = [name for name in present if (out / name).stat().st_mtime_ns >= written]
        yield from touched or (labels if present == labels else [])


def _is_sound(path: str) -> bool:
    try:
        width, height, *_ = read_header(path)
        return is_whole(read_bytes(path)) and not isinstance(fingerprint(Sample(path, path, width, height, [])), str)
    except ImageError:
        return False
