"""Finding the sky: what is bright, smooth and no redder than white, and hangs together with the top of the image."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.depth.grid import Picture
from weathersyn.depth.planes import Plane

F = np.float32
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def find_sky(grid: Picture, lowest: float) -> Plane:
    """The share of each cell that is sky. There is none below `lowest`."""
    rows, sky = grid.row(lowest), np.zeros(grid.shape, F)
    steps = cv2.morphologyEx(grid.colours[2].astype(np.uint8), cv2.MORPH_GRADIENT, _NEIGHBOURS)
    if not rows or not (certain := _open_sky(grid, steps, rows)).any():
        return sky
    weights = certain.astype(F)
    # The sky's own colour around each cell, which changes more with height than along the horizon.
    near, *totals = (grid.blurred(plane, 0.3, 0.12) for plane in (weights, *(grid.colours[:, :rows] * weights)))
    alike = _likeness(
        grid.colours,
        *(plane + F(0.05) * plane.mean(axis=1, dtype=np.float64, keepdims=True).astype(F) for plane in (near, *totals)),
    )
    # Away from the open sky, only a smooth stretch can be more of it. A pale facade has windows.
    may_be = (near > 0.02) | (steps[:rows] < 10)
    # Closed, so that wires and branches do not cut the sky into pieces.
    joined = cv2.morphologyEx((alike > 0.5).view(np.uint8), cv2.MORPH_CLOSE, _NEIGHBOURS)
    found = _pieces_with(np.asarray(joined, np.uint8), certain).view(np.uint8) & may_be
    sky[:rows] = np.maximum(alike * cv2.dilate(found, _NEIGHBOURS, iterations=1), weights)
    # A cloud in a low sun is too warm for that, but is bright and has sky all around it.
    is_grounded = np.zeros(found.shape, bool)
    is_grounded[-1] = is_grounded[:, 0] = is_grounded[:, -1] = True
    sky[:rows][
        ~_pieces_with(1 - found, is_grounded) & (grid.colours[2, :rows] > 185) & (near > 0.02) & (found == 0)
    ] = 1
    return sky


@compiled
def _likeness(colours: Plane, near: Plane, reds: Plane, greens: Plane, blues: Plane) -> Plane:
    """How far each cell has the colour of the sky nearby, given as sums. Clouds may be brighter and greyer."""
    out = np.empty(near.shape, F)
    for y in range(len(out)):
        red, green, blue = colours[0, y], colours[1, y], colours[2, y]
        for x in range(out.shape[1]):
            each = F(1) / max(near[y, x], F(1e-4))
            bluer = blue[x] - blues[y, x] * each
            darker = max(-bluer, (greens[y, x] * each - green[x]) * F(0.7), F(0))
            warmer = max(min(red[x] - reds[y, x] * each - bluer, red[x] - blue[x] + F(2)), F(0))
            share = min(max(F(1) - (darker + F(2.5) * warmer - F(10)) * F(1 / 70), F(0)), F(1))
            out[y, x] = share * share * (F(3) - F(2) * share) * F(near[y, x] > 2e-4)
    return out


def _open_sky(grid: Picture, steps: NDArray[Any], rows: int) -> NDArray[np.bool_]:
    """Smooth stretches of a sky's colour that start near the top. One that runs down to the bottom is a wall."""
    red, green, blue = grid.colours
    brightest = float(np.sort(blue[::4, ::4], axis=None)[-1 - blue.size // 1600])
    usual = float(np.sort(blue[len(blue) // 2 :: 3, ::3], axis=None)[blue.size // 40])
    is_blue = (blue - red > 22) & (blue > green - 8) & (green > red - 4) & (blue > max(0.6 * brightest, 110))
    is_white = (blue - red > -9) & (green - blue < 14) & (blue > max(min(0.8 * brightest, 4 * usual), 140))
    is_gradient = (steps < 7) & (blue > 90) & (blue - red > -9)  # a sky darkens away from the sun
    count, numbered, facts, _ = cv2.connectedComponentsWithStats(
        ((is_blue | is_white) & (steps < 16) | is_gradient).view(np.uint8), connectivity=4
    )
    top, height, area = facts[:, cv2.CC_STAT_TOP], facts[:, cv2.CC_STAT_HEIGHT], facts[:, cv2.CC_STAT_AREA]
    is_sky = (top <= len(red) // 25) & (area > red.size / 400) | (top < 0.6 * rows) & (area > red.size / 40)
    is_sky &= top + height < len(red)
    # A white wall in the shade can be the brightest thing in a picture, but nowhere is it as bright or blue as a sky.
    is_sky &= 10 * np.bincount(numbered[(blue > 185) | (blue - red > 45)], minlength=count) > area
    is_sky[0] = False
    return np.asarray(is_sky.take(numbered[:rows]))


def _pieces_with(marked: NDArray[np.uint8], seeds: NDArray[np.bool_]) -> NDArray[np.bool_]:
    count, pieces = cv2.connectedComponents(marked, connectivity=4)
    numbered = np.asarray(pieces, np.int32)
    kept = np.zeros(count, bool)
    kept[numbered[seeds]], kept[0] = True, False
    return np.asarray(kept.take(numbered))
