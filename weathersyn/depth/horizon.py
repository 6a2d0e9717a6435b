"""The horizon that a dataset's boxes imply as a whole."""

from collections.abc import Sequence
from itertools import islice

from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample
from weathersyn.depth.geometry import Geometry
from weathersyn.depth.labels import LabelledSplit, fit_geometry, typical_geometry
from weathersyn.depth.settings import Depth
from weathersyn.errors import WeathersynError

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
