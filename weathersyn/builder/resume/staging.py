"""A build's work in progress. New files are staged beside the dataset, which changes only once all are there."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from weathersyn._utils.output import (
    STAGING,
    commit,
    discard_staged,
    drafting,
    files_below,
    own_files,
    remove_empty_folders,
)
from weathersyn.builder.images import SceneWriter, as_percents
from weathersyn.builder.plan import BuildPlan, PlannedScene
from weathersyn.builder.resume.journal import Journal
from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.manifest import MANIFEST, decode_line
from weathersyn.errors import WeathersynError

KIND = "built dataset"


@contextmanager
def marked_unfinished(out: Path) -> Iterator[None]:
    """Until it is committed. A build that fails with no image done leaves no mark."""
    (out / STAGING).mkdir(exist_ok=True)
    try:
        yield
    finally:
        if not _journal_file(out).is_file() or not _journal_file(out).stat().st_size:
            discard_staged(out)


def _journal_file(out: Path) -> Path:
    return out / STAGING / "journal.jsonl"


class Staging:
    def __init__(self, out: Path, plan: BuildPlan) -> None:
        """Finds what is done, and changes nothing."""
        self._out, self._plan, self._with_voc = out, plan, plan.recipe.output.voc
        self._keys = SceneWriter.for_plan(plan, None).keys
        self._kept_files: list[str] = []
        staged = next((out / STAGING).glob("*/"), out / STAGING / "none")
        self._kept, self._staged = (
            Journal(out / MANIFEST, out, self._with_voc),
            Journal(_journal_file(out), staged, self._with_voc),
        )
        self._kept.load()
        self.doubted = self._kept.others
        """The earlier build's images that are not as its manifest says."""
        if not BuiltDataset(out).has_sound_manifest():
            self._kept.offsets = {}
        self._staged.load()
        self.jobs = self._lacking() if self._kept.offsets or self._staged.offsets else plan.scenes
        """The scenes that lack an image, each with only those conditions."""

    def _lacking(self) -> list[PlannedScene]:
        """Also forgets what was staged for another plan."""
        jobs, staged, self._staged.offsets = [], self._staged.offsets, {}
        for scene in self._plan.scenes:
            keys = dict(zip(self._keys(scene), scene.conditions, strict=True))
            absent = [key for key in keys if key not in self._kept.offsets]
            self._staged.offsets.update((key, staged[key]) for key in absent if key in staged)
            if lacking := tuple(keys[key] for key in absent if key not in staged):
                jobs.append(replace(scene, conditions=lacking))
        return jobs

    def stale_images(self) -> int:
        """How many of the earlier build's images have no place in this one."""
        previous, suffix = (
            {name for name in own_files(self._out) if name.startswith("images/")},
            self._plan.recipe.output.format,
        )
        for scene in self._plan.scenes if previous else ():
            previous -= {scene.file(condition, suffix) for condition in scene.conditions}
        return len(previous)

    @property
    def folder(self) -> Path:
        return self._staged.folder

    def open(self) -> None:
        """Take over the staged files under a new name, which a worker that outlived its build cannot write to."""
        previous, folder = self.folder, (self._out / STAGING / secrets.token_hex(8)).resolve()
        if previous.is_dir() and self._staged.offsets:
            previous.rename(folder)
        for other in (self._out / STAGING).glob("*/"):
            if other.name != folder.name:
                shutil.rmtree(other)
        self._staged.folder = folder
        whole = set(self._staged.files())
        for name in [name for name in files_below(folder, litter=True) if name not in whole]:
            os.unlink(f"{folder}/{name}")
        remove_empty_folders(folder)
        for split, condition, _ in self._plan.subsets():
            for kind in self._plan.folders:
                (folder / kind / split / condition).mkdir(parents=True, exist_ok=True)
        self._rewrite_journal()

    def _rewrite_journal(self) -> None:
        """Without the lines whose files are gone: a later image of the same name and size must not pass for theirs."""
        journal, kept = self._staged, self._staged.offsets
        journal.file.touch()
        journal.offsets, journal.end = {}, 0
        with open(journal.file, "rb") as old, drafting(journal.file) as new:
            for key, offset in kept.items():
                old.seek(offset)
                journal.offsets[key] = journal.end
                journal.end += new.write(old.readline())

    def record(self, rendered: Iterable[list[bytes]]) -> None:
        """Each scene's lines go to the system at once, so that they outlive a kill."""
        journal = self._staged
        with open(journal.file, "ab") as file:
            for lines in rendered:
                file.write(b"".join(lines))
                file.flush()
                for text in lines:
                    journal.offsets[decode_line(text).key] = journal.end
                    journal.end += len(text)

    def write_manifest(self) -> BuildPlan:
        """Write it in the plan's order, however the work was divided. Returns the plan with each scene's `contrast`."""
        scenes = []
        with ExitStack() as stack:
            manifest = stack.enter_context(open(self.folder / MANIFEST, "wb"))
            files = {
                one: stack.enter_context(open(one.file, "rb")) for one in (self._staged, self._kept) if one.offsets
            }
            for scene in self._plan.scenes:
                contrast: list[float] = []
                for key in self._keys(scene):
                    journal = self._staged if key in self._staged.offsets else self._kept
                    files[journal].seek(journal.offsets.pop(key))
                    line = decode_line(text := files[journal].readline())
                    if journal is self._kept:
                        self._kept_files += line.files(self._with_voc)
                    elif not journal.is_whole(line, by_size=True):  # a worker that was given up on may have come back
                        raise WeathersynError(f"{line.image} changed after it was written. Run the same command again")
                    manifest.write(text)
                    contrast += line.contrast or ()
                scenes.append(replace(scene, contrast=as_percents(contrast)))
        return replace(self._plan, scenes=scenes)

    def as_whole(self) -> Path:
        """The staged folder, with the kept files linked into it."""
        for name in self._kept_files:
            try:
                os.link(self._out / name, self.folder / name)
            except OSError:  # the file system has no links
                shutil.copy2(self._out / name, self.folder / name)
        return self.folder

    def commit(self) -> None:
        for name in self._plan.mask_folders.values():  # which some splits may have no use for
            remove_empty_folders(self.folder / name)
        commit(self.folder, self._out, kind=KIND, kept=self._kept_files)
