"""How much room and time a build will take, from a trial on a few of its scenes."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from weathersyn._utils.seeds import derive_seed
from weathersyn.builder.images import SceneWriter
from weathersyn.builder.plan import BuildPlan, PlannedScene
from weathersyn.datasets.manifest import decode_line
from weathersyn.errors import WeathersynError

_TRIALS = 24
_TRIAL_SECONDS = 3
_BLOCK = 4096
_DESCRIPTION_BYTES = 1800, 320
"""For each image and each box: the manifest, the journal and two COCO files."""
_MARGIN = 1.05


@dataclass(frozen=True)
class Estimate:
    bytes: int
    seconds: float
    """Of the weathering, on the workers asked for."""
    free_bytes: int


def _pixels(scenes: list[PlannedScene]) -> int:
    return sum(scene.sample.width * scene.sample.height * len(scene.conditions) for scene in scenes)


def _besides_pixels(plan: BuildPlan, jobs: list[PlannedScene]) -> int:
    per_image, per_box = _DESCRIPTION_BYTES
    described = sum(len(scene.conditions) * (per_image + per_box * len(scene.sample.boxes)) for scene in plan.scenes)
    return described + int(sum(len(job.conditions) for job in jobs) * (1.5 + plan.recipe.output.voc) * _BLOCK)


def _free_bytes(out: Path) -> int:
    return shutil.disk_usage(next(place for place in (out, *out.resolve().parents) if place.exists())).free


def estimate(plan: BuildPlan, jobs: list[PlannedScene], out: Path, workers: int) -> Estimate:
    render, tried, size, seconds = SceneWriter.for_plan(plan, None), list[PlannedScene](), 0, 0.0
    drawn = sorted(jobs, key=lambda job: derive_seed("forecast", job.sample.name))[:_TRIALS]
    for job in drawn:
        if not {*job.conditions} <= {condition for done in tried for condition in done.conditions}:
            render(job)  # which loads or compiles its effects
        start = perf_counter()
        size += sum(decode_line(line).bytes for line in render(job))
        seconds += perf_counter() - start
        tried.append(job)
        if seconds > _TRIAL_SECONDS:
            break
    scale = _pixels(jobs) / max(_pixels(tried), 1)
    return Estimate(int(size * scale) + _besides_pixels(plan, jobs), seconds * scale / workers, _free_bytes(out))


def check_room(plan: BuildPlan, jobs: list[PlannedScene], out: Path) -> None:
    if 4 * _pixels(jobs) + _besides_pixels(plan, jobs) < _free_bytes(out):  # not even noise would fill it
        return
    expected = estimate(plan, jobs, out, 1)
    if _MARGIN * expected.bytes > expected.free_bytes:
        raise WeathersynError(
            f"{out}: not enough disk space. The build needs about {size_text(_MARGIN * expected.bytes)}, and "
            f"{size_text(expected.free_bytes)} are free. Make room, or lower output.quality or output.max_size"
        )


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
