"""A Python function as a detector: an RGB image in, rows of (x0, y0, x1, y1, score, class) out."""

import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.detectors.inference.base import Detector, Inference, Rows
from weathersyn.errors import WeathersynError


def load_function(file: Path, name: str) -> Callable[..., Any]:
    if not file.is_file():
        raise WeathersynError(f"{file}: no such file")
    function = runpy.run_path(str(file)).get(name)
    if not callable(function):
        raise WeathersynError(f"{file} has no function '{name}'")
    return function  # type: ignore[no-any-return]


class _Function(Detector):
    def __init__(self, function: Callable[..., Any]) -> None:
        declared = getattr(function, "classes", None)
        self._function, self.knows_classes = function, declared is not None
        pairs = declared.items() if isinstance(declared, Mapping) else enumerate(() if declared is None else declared)
        self._names = {str(id): str(name) for id, name in pairs}
        self.classes = list(dict.fromkeys(self._names.values()))

    def detect(self, images: list[Pixels]) -> list[Rows]:
        return [self._rows(self._function(image.copy())) for image in images]

    def _rows(self, found: Any) -> Rows:
        try:
            rows = [
                [*map(float, (x0, y0, x1, y1, score)), self._index(label)] for x0, y0, x1, y1, score, label in found
            ]
        except (TypeError, ValueError) as error:
            raise WeathersynError(
                f"expected the function to give rows of (x0, y0, x1, y1, score, class): {error}"
            ) from None
        return np.array(rows, np.float32).reshape(-1, 6)

    def _index(self, label: Any) -> int:
        if not isinstance(label, str):
            label = self._names.get(str(int(label)), str(int(label)))
        if label not in self.classes:
            self.classes.append(label)
        return self.classes.index(label)


def open_detector(function: Callable[..., Any], inference: Inference) -> Detector:
    return _Function(function)
