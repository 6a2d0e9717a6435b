"""Depth from boxes: on flat ground, a thing's foot lies below the horizon in proportion to its height in the image."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from statistics import median

import numpy as np

from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample
from weathersyn.depth.geometry import Geometry
from weathersyn.depth.settings import Depth
from weathersyn.depth.view import LocatedObject, View
from weathersyn.errors import WeathersynError

LabelledSplit = tuple[str, float, float, float, float]
"""A class name, and x0, y0, x1, y1 in pixels."""

# The words of a class's name, its usual height in metres, and whether it carries a pair of lamps.
_KINDS = (
    ("group|crowd|sitting|rider|light|sign", None, False),
    ("child|children|kids?", 1.2, False),
    ("persons?|pedestrians?|people|human|adult|elderly|vulnerable|disability|wom[ae]n|m[ae]n|ped|cyclist", 1.7, False),
    ("bus|truck|lorry|tram", 3.0, True),
    ("van|suv", 1.9, True),
    ("cars?|vehicles?|taxi|sedan", 1.5, True),
    ("bike|bicycle|motor|motorbike|motorcycle|scooter", 1.1, False),
)
_HORIZON_SD = 0.15
_HEIGHT_SPREAD = 0.15
_LARGEST_DISAGREEMENT = 1.5
_LEAST_DECOYS = 3


@cache
def _kind(label: str) -> tuple[float | None, bool]:
    words = re.findall("[a-z]+", label.lower())
    matches = (kind for pattern, *kind in _KINDS if any(re.fullmatch(pattern, word) for word in words))
    height, is_vehicle = next(matches, (None, False))
    return height, bool(is_vehicle)


def fit_geometry(boxes: Sequence[LabelledSplit], width: int, height: int, prior: Geometry) -> Geometry | None:
    """The horizon and camera height that one image's boxes imply, drawn towards `prior`. None if no box tells."""
    side = max(width, height)
    whole = [
        (y1 / side, (y1 - y0) / side / tall)
        for name, _, y0, _, y1 in boxes
        if (tall := _kind(name)[0]) and y0 > 0 and y0 < y1 < height
    ]
    if not whole:
        return None
    expected = prior.horizon * height / side
    variances = [(0.01 + _HEIGHT_SPREAD * prior.camera_height_m * size) ** 2 for _, size in whole]
    stiff_horizon, stiff_camera, misfits = _HORIZON_SD**-2, (prior.camera_height_m / 2) ** -2, [0.0] * len(whole)
    for _ in range(3):  # least squares, which then discounts the boxes that do not fit: a child, or a car on a bridge
        a, b, c, p, q = stiff_horizon, 0.0, stiff_camera, stiff_horizon * expected, stiff_camera * prior.camera_height_m
        for (foot, size), variance, misfit in zip(whole, variances, misfits, strict=True):
            weight = 1 / (variance + misfit * misfit / 2)
            a, b, c = a + weight, b + weight * size, c + weight * size * size
            p, q = p + weight * foot, q + weight * size * foot
        horizon, camera = (c * p - b * q) / (a * c - b * b), (a * q - b * p) / (a * c - b * b)
        misfits = [foot - horizon - camera * size for foot, size in whole]
    fitted = {"horizon": min(max(horizon * side / height, -2), 1), "camera_height_m": min(max(camera, 0.3), 200)}
    return prior.model_copy(update={key: float(value) for key, value in fitted.items()})


def typical_geometry(images: Iterable[tuple[Sequence[LabelledSplit], int, int]], prior: Geometry) -> Geometry | None:
    """The medians over images, each given as its boxes, width and height. The backdrop only ever comes nearer."""
    fits, farthest = [], []
    for boxes, width, height in images:
        if fit := fit_geometry(boxes, width, height, prior):
            sizes = ((y1 - y0) / tall for name, _, y0, _, y1 in boxes if (tall := _kind(name)[0]) and y1 > y0)
            fits.append(fit)
            farthest.append(prior.focal * max(width, height) / min(sizes))
    if not fits:
        return None
    typical = {key: round(median(getattr(fit, key) for fit in fits), 2) for key in ("horizon", "camera_height_m")}
    # Whatever reaches above the horizon is taken for backdrop. Far behind near people, it would cut them in half.
    return prior.model_copy(
        update=typical | {"backdrop_m": min(max(round(2 * median(farthest)), 1.0), prior.backdrop_m) * 1.0}
    )


def view_from_labels(boxes: Sequence[LabelledSplit], width: int, height: int, prior: Geometry, seed: int) -> View:
    """Each object at the distance of its feet, among as many decoys, so that a nearer patch is no sign of an object."""
    geometry, side = fit_geometry(boxes, width, height, prior) or prior, max(width, height)
    horizon, focal = geometry.horizon * height / side, geometry.focal
    objects = []
    for name, *corners in boxes:
        (x0, y0, x1, y1), (tall, is_vehicle) = (corner / side for corner in corners), _kind(name)
        inverse_depth = (y1 - horizon) / (focal * geometry.camera_height_m)
        if tall:  # near the horizon, a pixel's error in the foot is tens of metres
            by_size = (y1 - y0) / (focal * tall)
            inverse_depth = min(max(inverse_depth, by_size / _LARGEST_DISAGREEMENT), by_size * _LARGEST_DISAGREEMENT)
        if inverse_depth > 0:
            objects.append(LocatedObject(x0, y0, x1, y1, 1 / inverse_depth, is_vehicle))
    if not objects:
        return View(geometry)
    places = np.random.default_rng(seed).uniform(0, width / side, max(len(objects), _LEAST_DECOYS))
    for number, centre in enumerate(places.tolist()):
        model = objects[number]  # the list grows ahead of the count
        half = (model.x1 - model.x0) / 2
        objects.append(model._replace(x0=centre - half, x1=centre + half, is_vehicle=False))
    backdrop = min(max(prior.backdrop_m, *(thing.distance_m for thing in objects)), 2 * prior.backdrop_m)
    return View(geometry.model_copy(update={"backdrop_m": backdrop}), tuple(objects))


LEAST_TESTED_IMAGES = 50
"""Where there is no train split: enough that the median owes next to nothing to any one image's labels."""
_MOST_IMAGES = 1000
_CLEARLY_OTHER = 0.08


def objects(sample: Sample) -> list[LabelledSplit]:
    return [(box.label, *box.corners) for box in sample.boxes if not box.ignore]


def settle_horizon(depth: Depth, samples: Sequence[Sample]) -> tuple[Depth, list[str]]:
    """`depth` with numbers in the place of `auto`, and what the user should know of it, in sentences."""
    train = [sample for sample in samples if sample.split == "train"]
    implied = _implied(train or samples, depth.geometry, least=1 if train else LEAST_TESTED_IMAGES)
    if implied is None and depth.horizon == "auto":
        needs = "a train image" if train else f"a train split, or at least {LEAST_TESTED_IMAGES} images"
        raise WeathersynError(
            f"depth.horizon: auto needs {needs} with whole boxes of people or vehicles. "
            "Give a share of the image's height instead, as in `overrides=['depth.horizon=0.45']`"
        )
    if implied is None:
        return depth, []
    found = (
        f"The {'train ' * bool(train)}boxes imply a horizon at {implied.horizon:g} of the image's height "
        f"with a camera {implied.camera_height_m:g} m above the ground and a backdrop at {implied.backdrop_m:g} m"
    )
    if depth.horizon == "auto":
        return depth.model_copy(update=implied.model_dump()), [f"{found}, which the physical effects use."]
    if abs(implied.horizon - depth.horizon) < _CLEARLY_OTHER and implied.backdrop_m > depth.backdrop_m / 3:
        return depth, []
    return depth, [
        f"{found}, but depth.horizon is {depth.horizon:g} and depth.backdrop_m {depth.backdrop_m:g}, "
        "which misplaces the weather in test images. To follow the boxes: --set depth.horizon=auto."
    ]


def _implied(samples: Sequence[Sample], prior: Geometry, least: int) -> Geometry | None:
    shuffled = sorted(samples, key=lambda sample: derive_seed("horizon", sample.name))
    images = ((objects(sample), sample.width, sample.height) for sample in shuffled)
    telling = list(islice((image for image in images if fit_geometry(*image, prior)), _MOST_IMAGES))
    return typical_geometry(telling, prior) if len(telling) >= least else None
