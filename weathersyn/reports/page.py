"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from weathersyn.reports import charts, tables
from weathersyn.reports.finding import finding
from weathersyn.reports.gallery import FOUND, LOST, crop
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
