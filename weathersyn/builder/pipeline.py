"""A build from start to finish."""

import errno
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from weathersyn.builder.built import Built
from weathersyn.builder.gathering import main_source
from weathersyn.builder.job import Check, Job
from weathersyn.builder.remaking import compare, find_manifest, recipe_beside
from weathersyn.builder.stamp import up_to_date
from weathersyn.builder.workspace import KIND
from weathersyn.datasets.reading import Location
from weathersyn.errors import WeathersynError
from weathersyn.output import claimed
from weathersyn.recipe.loading import RecipeLike, load_recipe


def build(
    recipe: RecipeLike | None = None,
    source: Location | None = None,
    *,
    out: Location,
    format: str | None = None,
    images: Location | None = None,
    seed: int | None = None,
    overrides: Iterable[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    from_manifest: Location | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    check: Check | None = None,
) -> Built:
    """Build a weathered dataset in `out`, which must be new, empty or an earlier build. Only what it lacks is made.

    `recipe` is a `Recipe`, a file or a shipped recipe's name, and `overrides` are as for `load_recipe`. `seed` replaces
    the recipe's. `source` may be left out if the recipe names its sources. `workers` defaults to every core, and
    `scheduler` is the address of a Dask cluster to use in their place. `from_manifest` is another build's manifest or
    its folder, which then also gives the recipe. `check` is shown the finished dataset, and by raising keeps it from
    replacing the earlier one. `overwrite` discards what was edited in that.
    """
    out = Path(out).expanduser()
    manifest = None if from_manifest is None else find_manifest(Path(from_manifest).expanduser())
    if recipe is None:
        if manifest is None:
            raise WeathersynError("no recipe: name one, as `weathersyn list` shows them")
        recipe = recipe_beside(manifest)
    if scheduler and workers:
        raise WeathersynError("--workers counts this machine's cores; with --scheduler, the cluster has its own")
    recipe = load_recipe(recipe, overrides)
    if seed is not None:
        recipe = recipe.model_copy(update={"seed": int(seed)})
    job = Job(recipe, main_source(recipe, source, format, images), out, manifest, check, overwrite, progress)
    if dry_run:
        return job.rehearse(workers, scheduler)
    if not manifest and (unchanged := up_to_date(out, job.request)):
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
