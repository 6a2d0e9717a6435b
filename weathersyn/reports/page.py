"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from weathersyn.reports import charts, pictures, tables
from weathersyn.reports.finding import finding
from weathersyn.reports.tables import Json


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
        colours=pictures.COLOURS,
        frames=pictures.frames(results),
        lost=pictures.galleries(results, "lost"),
        missed=pictures.galleries(results, "missed"),
    )
