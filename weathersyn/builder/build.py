"""A build from start to finish."""

import errno
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from time import time_ns

from msgspec import structs

from weathersyn._utils.caching import cache_folder
from weathersyn._utils.cluster import Cluster, connected
from weathersyn._utils.output import (
    adopt,
    check_apart,
    check_entries,
    check_no_links_into,
    check_output,
    claimed,
    discard_staged,
    refuse_edited,
)
from weathersyn._utils.parallel import Workers, map_in_order, worker_count
from weathersyn.builder.card import CARD, Count, count, notes_on_erased
from weathersyn.builder.estimate import check_room, estimate
from weathersyn.builder.images import SceneWriter
from weathersyn.builder.metadata import built_with, top_entries, write_descriptions
from weathersyn.builder.plan import BuildPlan, plan, with_clips, with_depth
from weathersyn.builder.previous import PreviousBuild, files_of_copy
from weathersyn.builder.reproduce import compare, find_manifest, plan_from, recipe_beside
from weathersyn.builder.resume.edits import edits_in
from weathersyn.builder.resume.staging import KIND, Staging, marked_unfinished
from weathersyn.builder.resume.stamp import outermost, save_stamp, state_of, up_to_date
from weathersyn.builder.sources import InMemory, Sources, main_source, read_sources
from weathersyn.builder.summary import Built
from weathersyn.datasets.discovery.reading import Location
from weathersyn.datasets.model import Dataset
from weathersyn.depth.choice import DepthChoice
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import Overrides, RecipeLike, load_recipe
from weathersyn.recipe.schema import Recipe, Source

_WORTH_PROCESSES = 10_000
"""Images. Processes take a second to start, but do not wait for each other's Python between the kernels."""
Check = Callable[[Path], None]


@dataclass
class BuildJob:
    recipe: Recipe
    main: Source | None
    out: Path
    manifest: Path | None
    """Of another build, to make again."""
    check: Check | None
    overwrite: bool
    progress: bool

    @property
    def request(self) -> str:
        """Equal for jobs that would give the same from the same files."""
        places = [self.main.path, self.main.images] if self.main else []
        source = [self.main and self.main.format, *(place and place.resolve() for place in places)]
        return f"{self.recipe.model_dump_json()} {source!r} {built_with(self.recipe)}"

    @property
    def can_be_stamped(self) -> bool:
        """A manifest's plan is not the recipe's own, and a dataset in memory changes without any file."""
        return not (self.manifest or isinstance(self.main, InMemory))

    def dry_run(self, workers: int | None, scheduler: str | None) -> Built:
        """A dry run, which takes no lock and writes nothing."""
        is_copy = bool(self._check_folder())
        sources = self._gather()
        with self._pool(workers, scheduler, sources.dataset) as pool:
            planned = self._plan(sources, pool)
            check_entries(self.out, [] if is_copy else top_entries(planned))
            staging = self._staging(planned)
            expected = estimate(planned, staging.jobs, self.out, worker_count(pool))
        return replace(self._built(planned, staging, count(planned), staging.stale_images()), estimate=expected)

    def run(self, workers: int | None, scheduler: str | None) -> Built:
        out, started = self.out, time_ns()
        if copied := self._check_folder():
            adopt(out, KIND, copied)
        sources = self._gather()
        watched = outermost(sources.dataset.watched)
        watched_state = state_of(watched, out, since=started)
        with self._pool(workers, scheduler, sources.dataset) as pool, claimed(out, KIND), marked_unfinished(out):
            planned = self._plan(sources, pool)
            check_entries(out, top_entries(planned))
            staging = self._staging(planned)
            removed = staging.stale_images()
            staging.open()
            check_room(planned, staging.jobs, out)
            self._render(planned, staging, pool)
            built = self._finish(staging, removed)
            # A hub can replace a model under its name.
            from_hub = planned.depth and self.recipe.depth.model and not self.recipe.depth.folders
            if watched_state and not from_hub and self.can_be_stamped:
                save_stamp(built, self.request, watched, watched_state, top_entries(planned))
        return built

    def _check_folder(self) -> list[str]:
        """Returns the files of an earlier build that was copied here without its hidden folder."""
        if self.manifest and self.manifest.resolve().is_relative_to(self.out.resolve()):
            raise WeathersynError(f"{self.out} holds the manifest to compare with; build into another folder")
        check_apart(self.out, [self.main.path] if self.main and self.main.path else [])
        if not (copied := files_of_copy(self.out)):
            check_output(self.out, kind=KIND)
        return copied

    def _gather(self) -> Sources:
        recipe = self.recipe
        if self.manifest:  # which has chosen its images already
            recipe = recipe.model_copy(update={"filter": recipe.filter.model_copy(update={"max_images": None})})
        sources = read_sources(recipe, self.main, check_classes=not self.manifest)
        check_apart(self.out, sources.dataset.locations)
        check_no_links_into(self.out, sources.dataset.files())
        return sources

    def _staging(self, planned: BuildPlan) -> Staging:
        staging = Staging(self.out, planned)
        if not self.overwrite:
            refuse_edited(self.out, edits_in(self.out, staging.doubted, self.recipe))
        return staging

    def _pool(self, workers: int | None, scheduler: str | None, dataset: Dataset) -> AbstractContextManager[Workers]:
        if not scheduler:
            return nullcontext(workers)
        shared = [*outermost(dataset.locations), *(folder.name for folder in dataset.unpacked)]
        shared += [str(cache_folder("depth"))] if self.recipe.depth.model else []
        return connected(scheduler, shared, self.progress)

    def _plan(self, sources: Sources, pool: Workers) -> BuildPlan:
        if self.manifest:
            planned = plan_from(self.manifest, self.recipe, sources, pool, self.progress)
        else:
            planned = plan(self.recipe, sources, PreviousBuild.in_folder(self.out), pool, self.progress)
        return with_clips(with_depth(planned, pool, self.progress))

    def _render(self, planned: BuildPlan, staging: Staging, pool: Workers) -> None:
        if isinstance(pool, Cluster):
            pool.shared.append(str(staging.folder))
        render, label = SceneWriter.for_plan(planned, str(staging.folder)), "weathering" if self.progress else None
        holds_gil = any(effect.holds_gil for step in render.renderer.conditions.values() for effect in step.effects())
        processes = holds_gil or sum(len(job.conditions) for job in staging.jobs) >= _WORTH_PROCESSES
        with closing(map_in_order(render, staging.jobs, workers=pool, processes=processes, progress=label)) as lines:
            staging.record(lines)

    def _finish(self, staging: Staging, removed: int) -> Built:
        planned = staging.write_manifest()
        counts = count(planned)
        planned = structs.replace(planned, notes=planned.notes + notes_on_erased(counts, planned.recipe.min_contrast))
        write_descriptions(staging.folder, planned, counts, self.out / CARD)
        try:
            if self.check:
                self.check(staging.as_whole())
        except Exception:
            discard_staged(self.out)
            raise
        staging.commit()
        return self._built(planned, staging, counts, removed)

    def _built(self, planned: BuildPlan, staging: Staging, counts: list[Count], removed: int) -> Built:
        dataset, written = planned.dataset, sum(len(job.conditions) for job in staging.jobs)
        return Built(self.out, counts, planned.notes, dataset.problems, dataset.locations, written, removed)


def build(
    recipe: RecipeLike | None = None,
    source: Location | Dataset | None = None,
    *,
    out: Location,
    format: str | None = None,
    images: Location | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    depth: DepthChoice | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    from_manifest: Location | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    check: Check | None = None,
) -> Built:
    """Build a weathered dataset in `out`, which must be new, empty or an earlier build. Only what it lacks is made.

    `recipe`, `overrides` and `depth` are as for `load_recipe`, and `seed` replaces the recipe's. `source` is a dataset
    on disk or a `Dataset`, and may be left out if the recipe names its sources. `workers` defaults to every core.
    `scheduler` is the address of a Dask cluster to use in their place. `from_manifest` is another build's manifest or
    its folder, which then also gives the recipe. `check` is shown the finished dataset, and by raising keeps it from
    replacing the previous one. `overwrite` discards what was edited in that.
    """
    out = Path(out).expanduser()
    manifest = None if from_manifest is None else find_manifest(Path(from_manifest).expanduser())
    if recipe is None:
        if manifest is None:
            raise WeathersynError("no recipe: name one, as `weathersyn list` shows them")
        recipe = recipe_beside(manifest)
    if scheduler and workers:
        raise WeathersynError("`workers` counts this machine's cores; with `scheduler`, the cluster has its own")
    recipe = load_recipe(recipe, overrides, depth=depth)
    if seed is not None:
        recipe = recipe.model_copy(update={"seed": int(seed)})
    job = BuildJob(recipe, main_source(recipe, source, format, images), out, manifest, check, overwrite, progress)
    if dry_run:
        return job.dry_run(workers, scheduler)
    if job.can_be_stamped and (unchanged := up_to_date(out, job.request)):
        with claimed(out, KIND):
            if check:
                check(out)
            return unchanged
    try:
        built = job.run(workers, scheduler)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise WeathersynError(f"{out}: no space is left on the disk. Make room, and the same command goes on") from None
    return replace(built, comparison=compare(manifest, recipe, out)) if manifest else built
