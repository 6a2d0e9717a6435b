"""A contact sheet: a row for each scene and a column for each condition, with the boxes drawn."""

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
from weathersyn.depth.source import DepthSource
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import Overrides, RecipeLike, load_recipe
from weathersyn.recipe.schema import Filter, Recipe
from weathersyn.render import Renderer, Scene
from weathersyn.reports import sheets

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
    seed: int | None = None,
    overrides: Overrides = (),
    depth: DepthChoice | None = None,
    overwrite: bool = False,
) -> Image.Image:
    """Show a recipe's synthetic conditions on an image or on some scenes of a dataset, as a build makes them.

    `depth` is as for `load_recipe`. `overwrite` lets `out` be a picture that weathersyn did not write.
    """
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
    depth_source, photos = _depth(recipe, [sample for sample, _ in shown])
    renderer = Renderer(recipe.synthetic_conditions, recipe.seed, depth_source, graded=recipe.graded)
    rows = [
        _cells(renderer, renderer.scene(image, sample.name, photo), sample, dataset.classes)
        for (sample, image), photo in zip(shown, photos, strict=True)
    ]
    sheet = sheets.arrange(rows)
    if out is not None:
        sheets.save(sheet, Path(out))
    return sheet


def _is_unlabelled(source: Path) -> bool:
    return is_image(source.name) or (source.is_dir() and all(is_image(p.name) for p in source.glob("[!.]*")))


def _depth(recipe: Recipe, samples: list[Sample]) -> tuple[DepthSource | None, Sequence[Photo | None]]:
    if not recipe.depth_conditions:
        return None, [None] * len(samples)
    photos = [Photo(sample.name, file_sha256(sample), sample) for sample in samples]
    return DepthSource.prepare(recipe.depth, photos)


def _cells(renderer: Renderer, scene: Scene, sample: Sample, classes: list[str]) -> list[Image.Image]:
    image = scene.image
    outlines = [
        sheets.Outline(box.corners, _IGNORE_COLOUR, "ignore")
        if box.ignore
        else sheets.Outline(box.corners, _COLOURS[classes.index(box.label) % len(_COLOURS)], box.label)
        for box in resized(sample.boxes, (sample.width, sample.height), (image.shape[1], image.shape[0]))
    ]

    def cell(name: str) -> Image.Image:
        return sheets.cell(renderer.render(scene, name)[0], name, outlines)

    return list(map_in_order(cell, list(renderer.conditions)))
