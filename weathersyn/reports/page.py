"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from weathersyn.datasets.images import ImageError, encode, load, read_header
from weathersyn.datasets.model import Sample
from weathersyn.reports import charts, tables
from weathersyn.reports.finding import finding
from weathersyn.reports.tables import Json

_GALLERY_MODELS = 4


def page(results: Json, sheet: bytes | None = None) -> str:
    """`sheet` is the JPEG of the heat maps."""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template(
        "page.html"
    ).render(
        results=dict(results),  # so that `results.models` in the template is the key
        dataset="/".join(Path(results["dataset"]).resolve().parts[-2:]),
        finding=finding(results),
        tables=tables,
        looks=charts.looks(results),
        drops=list(charts.drops(results)),
        precision=list(charts.curves(results, "precision_curve")),
        miss_rate=list(charts.curves(results, "miss_rate_curve")),
        speed=list(charts.speed(results)),
        training=list(charts.training(results)),
        sheet=sheet,
        galleries=_galleries(results),
    )


def _galleries(results: Json) -> dict[str, list[dict[str, Any]]]:
    """For the best few models, which keeps the page small enough to send."""
    root, models = Path(results["dataset"]), results["models"]
    leaders = sorted(models, key=lambda name: -models[name]["means"].get("synthetic", {"map50": 0})["map50"])
    galleries: dict[str, list[dict[str, Any]]] = {}
    for name in leaders[:_GALLERY_MODELS]:
        for condition, own in models[name]["conditions"].items():
            pairs = [
                (
                    one["class"],
                    crop(root / one["clear"], one["bbox"], FOUND),
                    crop(root / one["image"], one["bbox"], LOST),
                )
                for one in own.get("lost", {}).get("examples", [])
            ]
            if pairs := list(filter(all, pairs)):
                galleries.setdefault(name, []).append(
                    {"condition": condition, "lost": own["lost"]["objects"], "pairs": pairs}
                )
    return galleries


_SIDE_PX = 176
_CONTEXT = 1.6
FOUND, LOST = (40, 220, 90), (255, 60, 60)


def crop(path: Path, bbox: list[float], colour: tuple[int, int, int]) -> bytes | None:
    """A square JPEG around the box, with the box drawn. None if the image is gone."""
    try:
        header = read_header(str(path))
        image = load(Sample(path.name, str(path), header.width, header.height, []))
    except ImageError:
        return None
    corner, size = np.array(bbox[:2]), np.array(bbox[2:])
    side = min(max(_CONTEXT * size.max(), 48), max(image.shape))
    room = np.array([header.width, header.height]) - side
    origin = np.where(room < 0, room / 2, np.clip(corner + size / 2 - side / 2, 0, room))
    scale = _SIDE_PX / side
    if scale < 0.5:  # or sampling would alias the weather's grain
        image = cv2.GaussianBlur(image, (0, 0), 0.4 / scale)  # type: ignore[assignment]
    view = cv2.warpAffine(
        image, np.column_stack([np.eye(2), -origin]) * scale, (_SIDE_PX, _SIDE_PX), borderValue=(240,) * 3
    )
    first, last = (((point - origin) * scale).round().astype(int).tolist() for point in (corner, corner + size))
    return encode(np.asarray(cv2.rectangle(view, first, last, colour, 2)), ".jpg", 82).tobytes()
