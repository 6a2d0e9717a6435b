"""The demo: draw a small labelled dataset, and build a weathered one from it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from weathersyn.builder.pipeline import Built, build
from weathersyn.builder.preview import preview
from weathersyn.datasets.formats import coco
from weathersyn.datasets.images import encode
from weathersyn.datasets.model import Box, Sample
from weathersyn.datasets.reading import Location
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.output import check_output, replacing
from weathersyn.parallel import map_in_order

RECIPE = "published"
CLASSES = ["pedestrian", "car"]


@dataclass(frozen=True)
class Demo:
    scenes: Path
    sheet: Path
    built: Built


def demo(out: Location = "weathersyn-demo", *, scenes: int = 60, progress: bool = False) -> Demo:
    """Write `scenes/` (the source), `dataset/` (the build) and `preview/sheet.png` into `out`."""
    out = Path(out).expanduser()
    source, dataset, sheets = (out / name for name in ("scenes", "dataset", "preview"))
    if not all(entry in (source, dataset, sheets) for entry in out.glob("[!.]*")) or out.is_file():
        check_output(out)
    write_scenes(source, scenes, progress=progress)
    built = build(RECIPE, source, out=dataset, progress=progress)
    with replacing(sheets) as folder:
        preview(RECIPE, source, out=folder / "sheet.png", scenes=2)
    return Demo(source, sheets / "sheet.png", built)


def write_scenes(out: Path, count: int, *, progress: bool = False) -> None:
    """A COCO dataset of street scenes, with each scene's depth in metres under `depth/`."""
    with replacing(out) as root:
        for folder in ("images", "depth"):
            (root / folder).mkdir()
        samples = list(
            map_in_order(partial(_write_scene, root), range(count), progress="drawing" if progress else None)
        )
        coco.write_file(root / "annotations.json", CLASSES, lambda: samples)


def _write_scene(root: Path, seed: int) -> Sample:
    scene, stem = draw_scene(seed), f"street_{seed:04d}"
    encode(scene.image, ".jpg").tofile(root / "images" / f"{stem}.jpg")
    np.save(root / "depth" / f"{stem}.npy", scene.depth_m.astype(np.float16))
    boxes = [
        Box(o.label, o.x0, o.y0, o.x1, o.y1, attributes={"distance_m": round(o.distance_m, 2)}) for o in scene.objects
    ]
    height, width = scene.depth_m.shape
    return Sample(f"images/{stem}.jpg", None, width, height, boxes)
