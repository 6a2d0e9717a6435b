"""A fit from start to finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from weathersyn._utils import notebook
from weathersyn._utils.output import drafting
from weathersyn._utils.parallel import map_in_order
from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn._utils.yamlfile import format_yaml
from weathersyn.datasets.built import BuiltDataset, find_built
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.images import ImageError, file_sha256, fitted_size, load, shrink
from weathersyn.datasets.model import Dataset, Sample
from weathersyn.depth.choice import DepthChoice, chosen_depth
from weathersyn.depth.photo import Photo
from weathersyn.depth.scene import find_scene
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.errors import WeathersynError, unknown
from weathersyn.fitting.features import SIZE, Table, features_of
from weathersyn.fitting.matching import GROUPS, Simulator, Trials, sort_photos
from weathersyn.recipe.schema import Recipe, Schedule
from weathersyn.render import Renderer, Scene
from weathersyn.reports import sheets

MOST_IMAGES = 400
LEAST_PHOTOS = 5
_SHOWN = 4


@dataclass(frozen=True)
class Match:
    photos: int
    ranges: dict[str, list[float]]
    gap_before: float
    gap_after: float
    """How far the photos' looks lie from the clear scenes', and from those scenes' in the fitted weather."""


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    sheet: Image.Image
    matches: dict[str, Match]
    """By condition."""
    clear_photos: int
    unreadable: list[str]

    def _repr_html_(self) -> str:
        rows = ([name, match.photos, match.ranges] for name, match in self.matches.items())
        return notebook.table(["Weather", "Photos", "Ranges"], rows) + notebook.picture(notebook.png(self.sheet))


def fit(
    photos: Location,
    source: Location,
    *,
    out: Location | None = None,
    sheet: Location | None = None,
    weathers: Sequence[str] = (),
    depth: DepthChoice | None = None,
    format: str | None = None,
    images: Location | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = False,
) -> Fitted:
    """Find the recipe that makes the clear dataset `source` look like a folder of bad-weather `photos`.

    The recipe is written to `out`, and the side-by-side picture to `sheet`, by default beside it. `weathers` limits
    what the photos are taken for, from fog, dust, rain, snow, night and glare. `overwrite` lets both be files that
    weathersyn did not write. `depth` gives the distances in `source`, as for `load_recipe`, and goes into the recipe.
    """
    for name in weathers:
        if name not in GROUPS:
            raise WeathersynError(unknown("weather", name, GROUPS))
    depth_settings = chosen_depth(Depth(), depth)
    wet, dry = read_dataset(photos, format="images"), read_dataset(source, format=format, images=images)
    out = None if out is None else Path(out).expanduser()
    sheet = Path(sheet).expanduser() if sheet else out and out.with_suffix(".png")
    if out:
        _check_recipe_file(out, dry, overwrite)
    if sheet:
        sheets.check_sheet(sheet, [wet, dry], overwrite)
    unreadable = [problem.file for problem in wet.problems if problem.images]
    real = _some(wet.samples, seed, sheets.CELL_PX, unreadable)
    clear = _some([s for s in dry.samples if s.split in ("train", None)] or dry.samples, seed, sheets.CELL_PX, [])
    if len(real) < LEAST_PHOTOS:
        raise WeathersynError(f"{photos}: expected at least {LEAST_PHOTOS} readable photos, got {len(real)}")
    if not clear:
        raise WeathersynError(f"{source}: no readable image was found; give their folder with `images`")

    scenes = _scenes(clear, find_built(source), depth_settings, seed, progress)
    matches, rows, clear_photos = _match([image for _, image in real], scenes, weathers, seed, progress)
    if not matches:
        raise WeathersynError(f"{photos}: the photos look as clear as the source; name their weather with `weathers`")

    settings = _settings(matches, depth_settings)
    fitted = Fitted(Recipe.model_validate(settings), sheets.arrange(rows), matches, clear_photos, unreadable)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        with drafting(out) as file:
            file.write(_with_heading(format_yaml(settings).encode()))
    if sheet:
        sheets.save(fitted.sheet, sheet)
    return fitted


def _scenes(
    clear: list[tuple[Sample, Pixels]], built: BuiltDataset | None, depth: Depth, seed: int, progress: bool
) -> list[Scene]:
    """Find each clear image's depth once, for all the trials that use it."""

    def photo_of(sample: Sample) -> Photo:
        if built and (line := built.manifest.get(sample.name)):  # its map is named after its source
            return Photo.of_source(line.source_name, line.source, line.sha256, sample, line.source_orientation)
        return Photo(sample.name, file_sha256(sample), sample)

    source, photos = DepthSource.prepare(depth, [photo_of(sample) for sample, _ in clear], progress=progress)
    renderer = Renderer({}, seed, source)
    return [renderer.scene(image, photo.name, photo) for (_, image), photo in zip(clear, photos, strict=True)]


def _shrunk(scene: Scene) -> Scene:
    """At the size of the features."""
    height, width = scene.image.shape[:2]
    image = shrink(scene.image, fitted_size(width, height, SIZE[0]))
    return scene._replace(image=image, view=find_scene(image, scene.view))


def _match(
    real: list[Pixels], clear: list[Scene], weathers: Sequence[str], seed: int, progress: bool
) -> tuple[dict[str, Match], list[list[Image.Image]], int]:
    """Sort the photos by weather, and fit each. Also returns the sheet's rows, and how many photos look clear."""
    large, names = Simulator(clear, seed), list(dict.fromkeys(weathers or GROUPS))
    small = Simulator([_shrunk(scene) for scene in clear], seed)
    simulated = map_in_order(
        lambda name: Trials(small, GROUPS[name]), names, progress="simulating" if progress else None
    )
    trials = dict(zip(names, simulated, strict=True))
    features = np.array([features_of(image) for image in real])
    clear_features = np.array([features_of(scene.image) for scene in small.scenes])
    examples = {name: own.features for name, own in trials.items()}
    kinds = sort_photos(features, examples if weathers else examples | {"clear": clear_features})
    matches, rows = {}, []
    for name in (name for name in names if name in kinds):
        group, own = GROUPS[name], np.flatnonzero(kinds == name)
        low, high = trials[name].match(features[own])
        places = low + small.places(group, 100) * (high - low)
        made = small.features(group, places)
        ranges = {key: [value, group.values(high.tolist())[key]] for key, value in group.values(low.tolist()).items()}
        matches[name] = Match(len(own), ranges, _gap(features[own], clear_features), _gap(features[own], made))
        nearest = cdist(features[own[:_SHOWN]], made).argmin(axis=1).tolist()
        rows.append([sheets.cell(real[index], f"photo, taken for {name}") for index in own[:_SHOWN]])
        rows.append([sheets.cell(large.picture(group, places[n], n), f"nearest fitted {name}") for n in nearest])
    return matches, rows, int((kinds == "clear").sum())


def _with_heading(recipe: bytes) -> bytes:
    return b"# Fitted by `weathersyn fit`, which tells by %08x whether you have edited it.\n%b" % (
        crc32(recipe),
        recipe,
    )


def _check_recipe_file(out: Path, source: Dataset, overwrite: bool) -> None:
    may_replace = (
        not out.exists() or overwrite or _with_heading(out.read_bytes().partition(b"\n")[2]) == out.read_bytes()
    )
    is_source = out.resolve() in {Path(path).resolve() for path in source.label_paths if path.endswith(out.suffix)}
    if out.suffix not in (".yaml", ".yml") or is_source or not may_replace:
        raise WeathersynError(f"{out}: expected a new .yaml file, or one that `fit` wrote and nobody has edited")


def _some(samples: list[Sample], seed: int, long_side: int, unreadable: list[str]) -> list[tuple[Sample, Pixels]]:
    def small(sample: Sample) -> tuple[Sample, Pixels] | None:
        try:
            return sample, shrink(load(sample), fitted_size(sample.width, sample.height, long_side))
        except ImageError:
            unreadable.append(sample.name)
            return None

    drawn = sorted((sample for sample in samples if sample.path), key=lambda sample: derive_seed(seed, sample.name))
    return [found for found in map_in_order(small, drawn[:MOST_IMAGES]) if found is not None]


def _gap(first: Table, second: Table) -> float:
    """The energy distance, which is zero only between sets of the same distribution."""
    between, *within = (float(cdist(a, b).mean()) for a, b in ((first, second), (first, first), (second, second)))
    return 2 * between - sum(within)


def _settings(matches: dict[str, Match], depth: Depth) -> dict[str, object]:
    total, share = sum(match.photos for match in matches.values()), Schedule().share
    shares = {name: round(share * match.photos / total, 3) for name, match in matches.items()}
    steps = {name: [{GROUPS[name].effect.name: match.ranges}] for name, match in matches.items()}
    settings: dict[str, object] = {
        "description": f"Weather fitted to {total} photos.",
        "split_conditions": {"train": {"clear": round(1 - share, 3), **shares}, "val": ["clear"]},
        "conditions": {"clear": [], **steps},
    }
    # Fitted metres give the same look only with the distances that they were fitted on.
    if chosen := depth.model_dump(mode="json", exclude_defaults=True):
        settings["depth"] = chosen
    return settings
