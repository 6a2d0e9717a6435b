"""The demo: draw a small labelled dataset, build a weathered one from it, and compare two detectors on that."""

from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from weathersyn._utils.output import check_output, replacing
from weathersyn._utils.parallel import map_in_order
from weathersyn.builder.build import build
from weathersyn.builder.preview import preview
from weathersyn.builder.summary import Built
from weathersyn.datasets.discovery.reading import Location
from weathersyn.datasets.formats.coco import CocoWriter
from weathersyn.datasets.images import encode
from weathersyn.datasets.model import Box, Sample
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.evaluation.results import Results
from weathersyn.study import run

CLASSES = ["pedestrian", "car"]
_SCENES_TO_SHOW, _SCENES_TO_TRAIN = 60, 240


@dataclass(frozen=True, repr=False)
class Demo:
    scenes: Path
    sheet: Path
    built: Built | None
    """None if an earlier demo's dataset was used."""
    results: Results | None


def demo(out: Location = "weathersyn-demo", *, train: bool | None = None, progress: bool = False) -> Demo:
    """Write `scenes/` and `preview/sheet.png` into `out`, and then a small `study/` or else only a `dataset/`.

    By default it trains if the `train` extra is installed.
    """
    out = Path(out).expanduser()
    train = find_spec("ultralytics") is not None if train is None else train
    source, sheets, dataset, study = own = [out / name for name in ("scenes", "preview", "dataset", "study")]
    if out.is_file() or not all(entry in own for entry in out.glob("[!.]*")):
        check_output(out, kind="demo")
    write_scenes(source, _SCENES_TO_TRAIN if train else _SCENES_TO_SHOW, progress=progress)
    with replacing(sheets, kind="preview") as folder:
        preview("published", source, out=folder / "sheet.png", scenes=2)
    if not train:
        return Demo(source, sheets / "sheet.png", build("published", source, out=dataset, progress=progress), None)
    done = run("demo", source, out=study, progress=progress)
    return Demo(source, sheets / "sheet.png", done.built, done.results)


def write_scenes(out: Path, count: int, *, progress: bool = False) -> None:
    """A COCO dataset of street scenes, with each scene's depth in metres under `depth/`."""
    with replacing(out, kind="demo scenes") as root:
        for folder in ("images", "depth"):
            (root / folder).mkdir()
        samples = list(
            map_in_order(partial(_write_scene, root), range(count), progress="drawing" if progress else None)
        )
        CocoWriter(CLASSES).write(root / "annotations.json", samples)


def _write_scene(root: Path, seed: int) -> Sample:
    scene, stem = draw_scene(seed), f"street_{seed:04d}"
    encode(scene.image, ".jpg").tofile(root / "images" / f"{stem}.jpg")
    np.save(root / "depth" / f"{stem}.npy", scene.depth_m.astype(np.float16))
    boxes = [
        Box(o.label, o.x0, o.y0, o.x1, o.y1, attributes={"distance_m": round(o.distance_m, 2)}) for o in scene.objects
    ]
    height, width = scene.depth_m.shape
    return Sample(f"images/{stem}.jpg", None, width, height, boxes)
