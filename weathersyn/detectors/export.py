"""Exporting a trained detector to ONNX."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from weathersyn._utils.extras import require
from weathersyn.datasets.discovery.reading import Location
from weathersyn.detectors.environment import prepare, quiet_ultralytics
from weathersyn.errors import WeathersynError

_PRODUCER = "weathersyn"


def export(
    checkpoint: Location,
    out: Location | None = None,
    *,
    imgsz: int | None = None,
    batch: int = 1,
    overwrite: bool = False,
) -> Path:
    """Write a run's best checkpoint, or a checkpoint file, as ONNX: beside it and at its training size by default.

    `overwrite` lets `out` be a file that weathersyn did not write.
    """
    require("onnx", extra="train")
    prepare()
    import onnx
    from ultralytics.engine.exporter import Exporter

    from weathersyn.detectors.checkpoints import load_model, seen_by
    from weathersyn.detectors.selection import check_imgsz

    with quiet_ultralytics(), TemporaryDirectory() as folder:
        model = load_model(checkpoint)
        target = Path(model.pt_path).with_suffix(".onnx") if out is None else Path(out).expanduser()
        if target.suffix != ".onnx":
            raise WeathersynError(f"{target}: expected a name that ends in .onnx")
        if target.exists() and not (overwrite or _is_ours(target)):
            raise WeathersynError(f"{target} is not weathersyn's export; choose another `out`, or use `overwrite=True`")
        imgsz = model.args.get("imgsz", 640) if imgsz is None else imgsz
        check_imgsz(imgsz)
        model.pt_path = str(Path(folder, "model.pt"))  # the exporter writes beside this
        settings = {"format": "onnx", "imgsz": imgsz, "batch": batch, "simplify": False, "device": "cpu"}
        with warnings.catch_warnings(action="ignore"):  # the tracer's, about sizes that an export fixes anyway
            written = Exporter(overrides=settings)(model=model)
        target.parent.mkdir(parents=True, exist_ok=True)
        graph = onnx.load(written)
        for key, value in seen_by(model).items():  # so that `eval` can refuse the scenes that it trained on
            graph.metadata_props.add(key=key, value=value)
        graph.producer_name = _PRODUCER
        onnx.save(graph, target)
    return target


def _is_ours(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        return onnx.load(path, load_external_data=False).producer_name == _PRODUCER
    except DecodeError:
        return False
