"""The scene that was found in an image, as pictures for a contact sheet, and their legend."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import fitted_size, shrink
from weathersyn.depth.scene import SceneMaps
from weathersyn.reports import sheets

_TITLES = "distance", "sky, ground and objects"
_SKY, _GROUND, _OBJECT, _OTHER = (120, 190, 255), (70, 200, 90), (255, 60, 220), (128, 128, 128)
_TICKS_M = (2, 5, 10, 20, 50, 100, 200)
"""The scale is the same for every image, so that scenes can be compared."""
_TINT = 0.55
_LEGEND_PX = 96
_MARGIN_PX = 6


def scene_cells(image: Pixels, scene: SceneMaps) -> list[Image.Image]:
    """Draw the distance of each pixel, and the sky, the ground and the objects' outlines over the image in grey."""
    size = fitted_size(image.shape[1], image.shape[0], sheets.CELL_PX)
    sky, ground = shrink(scene.sky, size) / 255, shrink(scene.ground, size) / 255
    distance_m = 1 / np.maximum(scene.inverse_depth, 1 / _TICKS_M[-1])
    distances = _tinted(shrink(_distance_colours(distance_m), size), _SKY, sky)

    grey = np.asarray(cv2.cvtColor(shrink(image, size), cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
    parts = _tinted(_tinted(grey, _GROUND, _TINT * ground), _SKY, _TINT * sky)
    for one in scene.layout.objects:
        left, top, right, bottom = (round(edge * max(size)) for edge in one.outline.window)
        if right > left and bottom > top:
            is_inside = cv2.resize(one.outline.matte, (right - left, bottom - top)) > 127
            contours, _ = cv2.findContours(is_inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(parts, contours, -1, _OBJECT, 1, cv2.LINE_AA, offset=(left, top))
    return [sheets.cell(pixels, title) for pixels, title in zip((distances, parts), _TITLES, strict=True)]


def with_legend(sheet: Image.Image) -> Image.Image:
    """Put the legend of the `scene_cells` above a sheet."""
    columns = 2 if sheet.width >= 2 * sheets.CELL_PX else 1
    legend = sheets.arrange([[_distance_legend(), _parts_legend()]], columns)
    return sheets.arrange([[legend], [sheet]])


def _tinted(pixels: Pixels, colour: tuple[int, int, int], strength: NDArray[np.floating]) -> Pixels:
    return np.asarray(pixels + (np.array(colour) - pixels) * strength[..., None]).round().astype(np.uint8)


def _along_scale(distance_m: NDArray[np.floating]) -> NDArray[np.floating]:
    """Place distances on a logarithmic scale from 0, the nearest tick, to 1, the farthest."""
    return np.asarray(np.clip(np.log(distance_m / _TICKS_M[0]) / np.log(_TICKS_M[-1] / _TICKS_M[0]), 0, 1))


def _distance_colours(distance_m: NDArray[np.floating]) -> Pixels:
    """Near is bright. Inferno has no light blue, which leaves that to the sky."""
    levels = (255 - 245 * _along_scale(distance_m)).astype(np.uint8)
    return np.asarray(cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB))


def _panel(title: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    panel = Image.new("RGB", (sheets.CELL_PX, _LEGEND_PX), sheets.BACKGROUND)
    pen = ImageDraw.Draw(panel)
    pen.font = ImageFont.load_default(14)
    pen.text((_MARGIN_PX, 6), title, "white")
    return panel, pen


def _distance_legend() -> Image.Image:
    panel, pen = _panel("Distance from the camera. Fog hides far things most.")
    left, width = 18, 370
    bar = _distance_colours(np.tile(np.geomspace(_TICKS_M[0], _TICKS_M[-1], width), (18, 1)))
    panel.paste(Image.fromarray(bar), (left, 30))
    for metres, along in zip(_TICKS_M, _along_scale(np.array(_TICKS_M)), strict=True):
        pen.text((left + along * width, 54), f"{metres} m", "white", anchor="mt")
    pen.rectangle((left + width + 30, 30, left + width + 70, 47), _SKY)
    pen.text((left + width + 50, 54), "sky", "white", anchor="mt")
    return panel


def _parts_legend() -> Image.Image:
    panel, pen = _panel("What each pixel is taken for:")
    entries = (
        (_SKY, None, "sky", (0, 0)),
        (_OTHER, None, "anything else, such as walls and trees", (100, 0)),
        (_GROUND, None, "ground, where snow can lie and water can stand", (0, 1)),
        (None, _OBJECT, "a labelled object, which stands at a distance of its own", (0, 2)),
    )
    for fill, outline, text, (indent, line) in entries:
        x, y = _MARGIN_PX + indent, 30 + 20 * line
        pen.rectangle((x, y, x + 20, y + 14), fill, outline)
        pen.text((x + 28, y - 1), text, "white")
    return panel
