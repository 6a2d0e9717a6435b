"""The steps of a build that has work to do."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from time import time_ns

from weathersyn.builder.built import Built
from weathersyn.builder.card import CARD, Count, count, notes_on_erased
from weathersyn.builder.earlier import Earlier, files_of_copy
from weathersyn.builder.edits import edits_in
from weathersyn.builder.forecast import check_room, forecast
from weathersyn.builder.gathering import Gathered, gather
from weathersyn.builder.planning import Plan, plan, with_depth
from weathersyn.builder.remaking import plan_from
from weathersyn.builder.rendering import Renderer
from weathersyn.builder.stamp import outermost, save_stamp, state_of
from weathersyn.builder.versions import built_with
from weathersyn.builder.workspace import KIND, Workspace, marked_unfinished
from weathersyn.builder.writing import top_entries, write_descriptions
from weathersyn.caching import cache_folder
from weathersyn.cluster import Cluster, connected
from weathersyn.datasets.model import Dataset
from weathersyn.errors import WeathersynError
from weathersyn.output import (
    adopt,
    check_apart,
    check_entries,
    check_no_links_into,
    check_output,
    claimed,
    discard_staged,
    refuse_edited,
)
from weathersyn.parallel import Workers, map_in_order, worker_count
from weathersyn.recipe.schema import Recipe, Source

_WORTH_PROCESSES = 10_000
"""Images. Processes take a second to start, but do not wait for each other's Python between the kernels."""
Check = Callable[[Path], None]


@dataclass
class Job:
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

    def rehearse(self, workers: int | None, scheduler: str | None) -> Built:
        """A dry run, which takes no lock and writes nothing."""
        is_copy = bool(self._check_folder())
        gathered = self._gather()
        with self._pool(workers, scheduler, gathered.dataset) as pool:
            planned = self._plan(gathered, pool)
            check_entries(self.out, [] if is_copy else top_entries(planned))
            space = self._workspace(planned)
            expected = forecast(planned, space.jobs, self.out, worker_count(pool))
        return replace(self._built(planned, space, count(planned), space.stale_images()), forecast=expected)

    def run(self, workers: int | None, scheduler: str | None) -> Built:
        out, started = self.out, time_ns()
        if copied := self._check_folder():
            adopt(out, KIND, copied)
        gathered = self._gather()
        watched = outermost(gathered.dataset.watched)
        watched_state = state_of(watched, out, since=started)
        with self._pool(workers, scheduler, gathered.dataset) as pool, claimed(out, KIND), marked_unfinished(out):
            planned = self._plan(gathered, pool)
            check_entries(out, top_entries(planned))
            space = self._workspace(planned)
            removed = space.stale_images()
            space.open()
            check_room(planned, space.jobs, out)
            self._render(planned, space, pool)
            built = self._built(planned, space, self._finish(planned, space), removed)
            # A hub can replace a model under its name, and a manifest's plan is not the recipe's own.
            from_hub = planned.depth and self.recipe.depth.model and not self.recipe.depth.folders
            if watched_state and not (from_hub or self.manifest):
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

    def _gather(self) -> Gathered:
        recipe = self.recipe
        if self.manifest:  # which has chosen its images already
            recipe = recipe.model_copy(update={"filter": recipe.filter.model_copy(update={"max_images": None})})
        gathered = gather(recipe, self.main, check_classes=not self.manifest)
        check_apart(self.out, gathered.dataset.locations)
        check_no_links_into(self.out, gathered.dataset.files())
        return gathered

    def _workspace(self, planned: Plan) -> Workspace:
        space = Workspace(self.out, planned)
        if not self.overwrite:
            refuse_edited(self.out, edits_in(self.out, space.doubted, self.recipe))
        return space

    def _pool(self, workers: int | None, scheduler: str | None, dataset: Dataset) -> AbstractContextManager[Workers]:
        if not scheduler:
            return nullcontext(workers)
        shared = [*outermost(dataset.locations), *(folder.name for folder in dataset.unpacked)]
        shared += [str(cache_folder("depth"))] if self.recipe.depth.model else []
        return connected(scheduler, shared, self.progress)

    def _plan(self, gathered: Gathered, pool: Workers) -> Plan:
        if self.manifest:
            planned = plan_from(self.manifest, self.recipe, gathered, pool, self.progress)
        else:
            planned = plan(self.recipe, gathered, Earlier.in_folder(self.out), pool, self.progress)
        return with_depth(planned, pool, self.progress)

    def _render(self, planned: Plan, space: Workspace, pool: Workers) -> None:
        if isinstance(pool, Cluster):
            pool.shared.append(str(space.folder))
        render, label = Renderer.for_plan(planned, str(space.folder)), "weathering" if self.progress else None
        holds_gil = any(effect.holds_gil for step in render.steps.values() for effect in step.effects())
        processes = holds_gil or sum(len(job.conditions) for job in space.jobs) >= _WORTH_PROCESSES
        with closing(map_in_order(render, space.jobs, workers=pool, processes=processes, progress=label)) as lines:
            space.record(lines)

    def _finish(self, planned: Plan, space: Workspace) -> list[Count]:
        space.write_manifest()
        counts = count(planned)
        planned.notes += notes_on_erased(counts, planned.recipe.min_contrast)
        write_descriptions(space.folder, planned, counts, self.out / CARD)
        try:
            if self.check:
                self.check(space.as_whole())
        except Exception:
            discard_staged(self.out)
            raise
        space.commit()
        return counts

    def _built(self, planned: Plan, space: Workspace, counts: list[Count], removed: int) -> Built:
        dataset, written = planned.dataset, sum(len(job.conditions) for job in space.jobs)
        return Built(self.out, counts, planned.notes, dataset.problems, dataset.locations, written, removed)
