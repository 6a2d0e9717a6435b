"""The command that shows where detectors find their evidence."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import weathersyn
from weathersyn.cli.evaluation import FullPrecision, print_heat
from weathersyn.cli.options import Classes, ClassMap, Device, Format, Images, Imgsz, Models, listed
from weathersyn.cli.printing import plain


def explain(
    dataset: Annotated[Path, Argument(help="A built dataset, any other dataset, or an image.")],
    models: Models,
    out: Annotated[Path, Option(help="A new or empty folder, or an earlier explanation to replace.")],
    method: Annotated[str, Option(help="eigencam, or lime, which is slower and works for any model.")] = "eigencam",
    conditions: Annotated[
        list[str] | None, Option("--condition", metavar="NAME", help="Only this weather. May be repeated.")
    ] = None,
    scenes: Annotated[
        list[str] | None, Option("--scene", metavar="NAME", help="Show this scene. May be repeated.")
    ] = None,
    pick: Annotated[str | None, Option(help="Which scenes to show: random (default), crowded or occluded.")] = None,
    count: Annotated[int | None, Option(help="How many to show. 2 for EigenCAM and 1 for LIME by default.")] = None,
    layer: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="EigenCAM: as in model.9, 9 or SPPF. Several are averaged."),
    ] = None,
    measure: Annotated[
        int | None, Option(help="EigenCAM: random scenes for the heat share, 50 by default. 0 takes those shown.")
    ] = None,
    detection: Annotated[
        int | None, Option(metavar="N", help="LIME: explain the N-th most confident detection, the first by default.")
    ] = None,
    at: Annotated[str | None, Option(metavar="X,Y", help="LIME: explain a detection that holds this pixel.")] = None,
    samples: Annotated[int | None, Option(help="LIME: perturbed images for each panel, 2,000 by default.")] = None,
    threshold: Annotated[float, Option(help="Detections over this score are drawn, and can be explained.")] = 0.2,
    class_map: ClassMap = None,
    classes: Classes = None,
    imgsz: Imgsz = None,
    device: Device = None,
    full_precision: FullPrecision = False,
    format: Format = None,
    images: Images = None,
    seed: Annotated[int, Option(help="For the choice of scenes, and LIME's samples.")] = 0,
) -> None:
    """Show where detectors find their evidence in each weather."""
    explanation = weathersyn.explain(
        dataset,
        models or (),
        out=out,
        method=method,
        conditions=conditions or (),
        scenes=scenes or (),
        pick=pick,
        count=count,
        layer=layer,
        measure=measure,
        detection=detection,
        at=None if at is None else _point(at),
        samples=samples,
        threshold=threshold,
        class_map=class_map or (),
        classes=listed(classes),
        imgsz=imgsz,
        device=device,
        full_precision=full_precision,
        format=format,
        images=images,
        seed=seed,
        progress=True,
    )
    _print(explanation.summary, out)


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise BadParameter(f"expected X,Y in pixels, as in 120,80, got {text!r}", param_hint="--at") from None
    return x, y


def _print(summary: dict[str, Any], out: Path) -> None:
    from weathersyn.evaluation.explanation.explain import SHEET, SUMMARY

    print_heat(summary)
    layers = [f"{name} was read at {', '.join(own['layers'])}." for name, own in summary["models"].items()]
    scenes = ", ".join(dict.fromkeys(panel["scene"] for panel in summary["panels"]))
    lines = [
        *(layers if summary["method"] == "eigencam" else []),
        *summary["notes"],
        f"{out / SHEET} shows {scenes}: truth in green, and detections over {summary['threshold']:g} in red.",
        f"The numbers are in {out / SUMMARY}.",
    ]
    print(*map(plain, lines), sep="\n")
