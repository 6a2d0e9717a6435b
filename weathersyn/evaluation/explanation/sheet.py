"""Panels as one picture: for each scene, the conditions across and the models down."""

from itertools import groupby

import numpy as np
from PIL import Image

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import fitted_size, shrink
from weathersyn.evaluation.explanation.heat import Heat
from weathersyn.evaluation.explanation.panels import Panel
from weathersyn.evaluation.explanation.scenes import pixels_of
from weathersyn.reports import sheets
from weathersyn.scoring.tables import Floats

TRUTH, DETECTED, EXPLAINED, IGNORED = "#20ff50", "#ff3c3c", "#ffffff", "#bbbbbb"
# From blue to yellow, which leaves green and red to the boxes.
_LEVELS, _COLOURS = (0, 0.5, 1), ((30, 60, 255), (170, 60, 255), (255, 240, 40))
_OPACITY = 0.7
_MOST_COLUMNS = 6


def draw_sheet(panels: list[Panel]) -> Image.Image:
    rows = []
    for scene, group in groupby(panels, lambda panel: panel.scene):
        own = list(group)
        by_model = [[_cell(p) for p in own if p.model == model] for model in dict.fromkeys(p.model for p in own)]
        rows.append([sheets.cell(np.zeros((1, 1, 3), np.uint8), f"Scene {scene}")])
        rows += by_model if len(by_model[0]) > 1 else [[cell for [cell] in by_model]]
    return sheets.arrange(rows, _MOST_COLUMNS)


def _cell(panel: Panel) -> Image.Image:
    sample = panel.sample
    size = fitted_size(sample.width, sample.height, sheets.CELL_PX)
    image = shrink(pixels_of(sample), size)
    boxes = [(box.corners, IGNORED if box.ignore else TRUTH, "") for box in sample.boxes]
    boxes += [(tuple(one.corners), DETECTED, f"{one.score:.2f}") for one in panel.detections]
    outlines = []
    for corners, colour, name in boxes:
        shown = np.multiply(corners, size[0] / sample.width)
        outlines += [_outline(shown, 0, colour), _outline(shown, 1, colour, name)]  # one line is lost in the heat
    if panel.target:
        outlines.append(_outline(panel.target.corners * size[0] / sample.width, 3, EXPLAINED))
    return sheets.cell(image if panel.heat is None else _overlaid(image, panel.heat), _title(panel), outlines)


def _outline(corners: Floats, margin: int, colour: str, name: str = "") -> sheets.Outline:
    low, high = np.sort(corners.reshape(2, 2), axis=0)  # a function may give its corners in any order
    return sheets.Outline((*(low - margin), *(high + margin)), colour, name)


def _title(panel: Panel) -> str:
    facts = [f"score {panel.target.score:.2f}" if panel.target.score else "not found"] if panel.target else []
    if inside := panel.inside:
        facts.append(f"{inside.share:.0%} vs {inside.chance:.0%}")
    return " | ".join([panel.model, panel.condition, *facts])


def _overlaid(image: Pixels, heat: Heat) -> Pixels:
    heat = np.asarray(Image.fromarray(heat).resize((image.shape[1], image.shape[0]), Image.Resampling.BILINEAR))
    colours = np.stack([np.interp(heat, _LEVELS, channel) for channel in zip(*_COLOURS, strict=True)], -1)
    opacity = _OPACITY * np.sqrt(heat.clip(0))[..., None]
    return np.asarray((image + opacity * (colours - image)).round(), np.uint8)
