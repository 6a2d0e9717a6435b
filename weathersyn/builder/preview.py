"""A contact sheet of a recipe's conditions on some scenes."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from weathersyn._utils.parallel import map_in_order
from weathersyn._utils.seeds import derive_seed
from weathersyn.builder.sources import main_source, read_sources
from weathersyn.datasets.boxes import resized
from weathersyn.datasets.discovery.reading import Location
from weathersyn.datasets.images import ImageError, file_sha256, fitted_size, load, shrink
from weathersyn.datasets.model import Dataset, Sample
from weathersyn.datasets.paths import is_image
from weathersyn.depth.choice import DepthChoice
from weathersyn.depth.photo import Photo
from weathersyn.depth.scene import SceneMaps
from weathersyn.depth.source import DepthSource
from weathersyn.errors import WeathersynError, unknown
from weathersyn.recipe.loading import Overrides, RecipeLike, load_recipe
from weathersyn.recipe.schema import Filter, Recipe
from weathersyn.render import Renderer, Scene, family_of
from weathersyn.reports import scene_pictures, sheets

_ROWS = "scenes", "weathers"
_COLUMNS = 5
_COLOURS = ("#3dff6e", "#ffd23d", "#3dd8ff", "#ff6ee0", "#ff8a3d", "#b39dff")
_IGNORE_COLOUR = "#bbbbbb"


def preview(
    recipe: RecipeLike,
    source: Location | Dataset,
    *,
    out: Location | None = None,
    format: str | None = None,
    images: Location | None = None,
    scenes: int = 4,
    boxes: bool = True,
    show_scene: bool = False,
    rows: str | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    depth: DepthChoice | None = None,
    overwrite: bool = False,
) -> Image.Image:
    """Show a recipe's synthetic conditions on an image or on some scenes of a dataset, as a build makes them.

    `boxes` draws the labels. `show_scene` adds the distances, sky, ground and objects' outlines that were found in
    each image, with a legend. `rows` is "scenes" for a row for each scene, or "weathers" for a row for each weather
    with its levels across, which is the default for a graded recipe.
    `depth` is as for `load_recipe`. `overwrite` lets `out` be a picture that weathersyn did not write.
    """
    if rows is not None and rows not in _ROWS:
        raise WeathersynError(f"`rows`: {unknown('layout', rows, _ROWS)}")
    recipe = load_recipe(recipe, overrides, depth=depth)
    if not recipe.synthetic_conditions:
        raise WeathersynError("the recipe has only real conditions, so there is no weather to show")
    changes = {"conditions": recipe.synthetic_conditions, "sources": {}, "seed": recipe.seed if seed is None else seed}
    is_bare = format == "images" or (not isinstance(source, Dataset) and _is_unlabelled(Path(source)))
    if is_bare:
        changes |= {"classes": None, "ignore": {}, "filter": Filter(), "group_by": None}
    extra_sources, recipe = recipe.sources, recipe.model_copy(update=changes)
    main = main_source(recipe, source, format, images)
    dataset = read_sources(recipe, main, check_classes=not extra_sources).dataset
    if out is not None:
        sheets.check_sheet(Path(out), [dataset], overwrite)

    shown = []
    for sample in sorted(dataset.samples, key=lambda s: (not s.boxes, derive_seed(recipe.seed, "preview", s.name))):
        try:
            size = fitted_size(sample.width, sample.height, recipe.output.max_size)
            shown.append((sample, shrink(load(sample), size)))
        except ImageError:
            continue
        if len(shown) >= scenes:
            break
    if not shown:
        raise WeathersynError(f"{source}: no readable image is left to show")
    depth_source, photos = _depth(recipe, [sample for sample, _ in shown], show_scene)
    renderer = Renderer(recipe.synthetic_conditions, recipe.seed, depth_source, graded=recipe.graded)
    by_weather = recipe.graded if rows is None else rows == "weathers"
    first_row, level_rows = _rows(list(renderer.conditions), by_weather)
    cells: list[list[Image.Image]] = []
    for (sample, image), photo in zip(shown, photos, strict=True):
        scene = renderer.scene(image, sample.name, photo)
        drawn = _cells(renderer, scene, _outlines(sample, scene, dataset.classes) if boxes else [])
        first = [drawn[name] for name in first_row]
        if show_scene and isinstance(scene.view, SceneMaps):
            first = scene_pictures.scene_cells(image, scene.view) + first
        cells += [first, *([drawn[name] for name in names] for names in level_rows)]
    sheet = _arrange(cells, max(map(len, level_rows), default=0))
    if show_scene:
        sheet = scene_pictures.with_legend(sheet)
    if out is not None:
        sheets.save(sheet, Path(out))
    return sheet


def _is_unlabelled(source: Path) -> bool:
    return is_image(source.name) or (source.is_dir() and all(is_image(p.name) for p in source.glob("[!.]*")))


def _depth(recipe: Recipe, samples: list[Sample], is_shown: bool) -> tuple[DepthSource | None, Sequence[Photo | None]]:
    if not (recipe.depth_conditions or is_shown):
        return None, [None] * len(samples)
    photos = [Photo(sample.name, file_sha256(sample), sample) for sample in samples]
    return DepthSource.prepare(recipe.depth, photos)


def _rows(conditions: list[str], by_weather: bool) -> tuple[list[str], list[list[str]]]:
    """Divide the conditions into a scene's first row, and a further row for each weather that has levels."""
    if not by_weather:
        return conditions, []
    families: dict[str, list[str]] = {}
    for name in conditions:
        families.setdefault(family_of(name), []).append(name)
    without_levels = [family for family, names in families.items() if names == [family]]
    return without_levels, [names for family, names in families.items() if family not in without_levels]


def _arrange(rows: list[list[Image.Image]], most_levels: int) -> Image.Image:
    """Wrap long rows, but never one of levels."""
    if not most_levels:
        return sheets.arrange(rows, _COLUMNS)
    columns = max(most_levels, _COLUMNS)
    wrapped = [row[start : start + columns] for row in rows for start in range(0, len(row), columns)]
    return sheets.arrange(wrapped, columns)


def _outlines(sample: Sample, scene: Scene, classes: list[str]) -> list[sheets.Outline]:
    image = scene.image
    return [
        sheets.Outline(box.corners, _IGNORE_COLOUR, "ignore")
        if box.ignore
        else sheets.Outline(box.corners, _COLOURS[classes.index(box.label) % len(_COLOURS)], box.label)
        for box in resized(sample.boxes, (sample.width, sample.height), (image.shape[1], image.shape[0]))
    ]


def _cells(renderer: Renderer, scene: Scene, outlines: list[sheets.Outline]) -> dict[str, Image.Image]:
    def cell(name: str) -> Image.Image:
        return sheets.cell(renderer.render(scene, name)[0], name, outlines)

    return dict(zip(renderer.conditions, map_in_order(cell, list(renderer.conditions)), strict=True))
