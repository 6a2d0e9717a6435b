"""Where the horizon is: by the point at which a street's lines meet, and by the boxes of things of known height."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from weathersyn._utils.jit import compiled
from weathersyn.depth.geometry import Geometry
from weathersyn.depth.grid import Grid, Picture
from weathersyn.depth.objects import LabelledObject
from weathersyn.depth.planes import Plane, smoothstep

F = np.float32
_USUAL_HORIZON = 0.47
_HORIZON_SD = 0.15
_VANISHING_POINT_SD = 0.02
_ONE_SIGN = 0.63
"""The certainty that is enough for snow to lie, and leaves the distances nearly even."""
_HEIGHT_SPREAD = 0.15


class Perspective(NamedTuple):
    """Positions are in long sides of the image."""

    horizon: float
    vanishing_x: float
    camera_height_m: float
    certainty: float
    """From 0 to 1: how far the image shows a ground that runs into the distance."""


class Gradients(NamedTuple):
    """Of a brightness in which a step counts nearly as much in shadow as in the sun."""

    across: Plane
    down: Plane

    @classmethod
    def of(cls, grid: Picture) -> "Gradients":
        brightness = np.sqrt(grid.colours[0] + 2 * grid.colours[1] + grid.colours[2] + 40)
        # In whole numbers, which every processor adds alike.
        levels = (brightness * F(7.8)).astype(np.uint8)
        across, down = (cv2.Scharr(levels, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
        return cls(across.astype(F) * F(1 / 16), down.astype(F) * F(1 / 16))


def find_perspective(
    grid: Picture, gradients: Gradients, sky: Plane, objects: Sequence[LabelledObject], geometry: Geometry
) -> Perspective:
    x, y, certainty = _vanishing_point(grid, gradients)
    horizon = y * certainty + _guessed_horizon(grid, sky) * (1 - certainty)
    sd = _VANISHING_POINT_SD * certainty + _HORIZON_SD * (1 - certainty)
    # Lines also meet in a room, and a sky is also seen behind a portrait. A street has two of the three signs.
    is_open = float(smoothstep(sky.mean(dtype=np.float64) / 0.05))
    fewest, fewer, most = sorted([certainty, is_open * is_open, _foreshortened(grid, gradients)])
    certainty = max(_ONE_SIGN * most, min(fewer + 0.5 * fewest, 1) * (0.8 + 0.2 * is_open))
    certainty = max(
        certainty, float(smoothstep(2 * (1 / grid.height - 2)))
    )  # so wide a frame is a car's, or a panorama
    if geometry.horizon != "auto":
        horizon, sd, certainty = geometry.horizon * grid.height, 1e-5, 1
    seen = Perspective(horizon, x, geometry.camera_height_m, certainty)
    standing = [(one.y1, (one.y1 - one.y0) / tall) for one in objects if (tall := whole_height_m(one, grid))]
    return _fitted(standing, seen, sd) if standing else seen


def _guessed_horizon(grid: Picture, sky: Plane) -> float:
    """The usual one, unless the skyline is high and level, and so is of things far away."""
    middle, lowest = np.sort(sky.sum(axis=0, dtype=np.float64))[[len(grid.x) // 2, -1 - len(grid.x) // 10]] / grid.cells
    usual = _USUAL_HORIZON * grid.height
    return float(min(usual, max(lowest + 0.03 + (lowest - middle), 0.7 * usual)) if middle > 0.05 else usual)


def whole_height_m(thing: LabelledObject, grid: Grid) -> float | None:
    """None unless its box shows it from top to bottom. A wide box of a person holds one who sits, or only a part."""
    is_cut = thing.y0 < 0.002 or thing.y1 > grid.height - 0.002
    is_squat = thing.kind.shape == "person" and thing.y1 - thing.y0 < 1.4 * (thing.x1 - thing.x0)
    return None if is_cut or is_squat else thing.kind.height_m


def _fitted(standing: list[tuple[float, float]], prior: Perspective, sd: float) -> Perspective:
    """On flat ground, a thing's foot lies below the horizon by the camera's height times the thing's scale."""
    variances = [(0.01 + _HEIGHT_SPREAD * prior.camera_height_m * scale) ** 2 for _, scale in standing]
    stiff_horizon, stiff_camera, misfits = sd**-2, (prior.camera_height_m / 2) ** -2, [0.0] * len(standing)
    for _ in range(3):  # least squares, which then discounts the boxes that do not fit: a child, or a car on a bridge
        a, b, c = stiff_horizon, 0.0, stiff_camera
        p, q = stiff_horizon * prior.horizon, stiff_camera * prior.camera_height_m
        for (foot, scale), variance, misfit in zip(standing, variances, misfits, strict=True):
            weight = 1 / (variance + misfit * misfit / 2)
            a, b, c = a + weight, b + weight * scale, c + weight * scale * scale
            p, q = p + weight * foot, q + weight * scale * foot
        horizon, camera = (c * p - b * q) / (a * c - b * b), (a * q - b * p) / (a * c - b * b)
        misfits = [foot - horizon - camera * scale for foot, scale in standing]
    return Perspective(horizon, prior.vanishing_x, min(max(camera, 0.5 * prior.camera_height_m), 200), 1)


def _vanishing_point(grid: Picture, gradients: Gradients) -> tuple[float, float, float]:
    """Its x and y, and how certain it is. It needs lines from both sides: one long edge points to many places."""
    across, down = gradients
    tensor = (np.asarray(cv2.blur(product, (3, 3)), F) for product in (across * across, across * down, down * down))
    left, right = (cv2.blur(cv2.blur(side, (3, 3)), (3, 1)) for side in _votes(*tensor))
    x, y = grid.x[::2], grid.y[::2]
    off_centre = ((x / F(grid.width) - F(0.5)) / F(0.3)) ** 2 + ((y / F(grid.height) - F(0.45)) / F(0.33))[:, None] ** 2
    votes = np.sqrt(left * right) + F(0.15) * (left + right)
    score = votes / (1 + off_centre * off_centre * F(0.5) + off_centre * F(0.3))
    row, column = divmod(int(score.argmax()), len(x))
    prominence = float(score[row, column]) / (float(votes.mean(dtype=np.float64)) + 2)
    certainty = float(smoothstep((prominence - 2.2) / 1.2) * _paved(grid, gradients, float(y[row])))
    half = 0.5 / grid.cells
    return (float(x[column]) + half) * certainty + grid.width / 2 * (1 - certainty), float(y[row]) + half, certainty


def _foreshortened(grid: Picture, gradients: Gradients) -> float:
    """How far the lowest third of the picture is paved, with its marks flattened as on ground seen at a slant."""
    across, down = (np.abs(plane[len(plane) * 2 // 3 :, ::2]).mean(dtype=np.float64) for plane in gradients)
    return float(smoothstep((down / (across + 0.3) - 1.1) / 0.25) * _paved(grid, gradients, 0.6 * grid.height))


def _paved(grid: Picture, gradients: Gradients, horizon: float) -> float:
    """How far enough of the picture below the horizon is smooth and nearly grey. Lines also meet on a laid table."""
    part = np.s_[min(grid.row(horizon + 0.03), len(grid.y) - 1) :: 2, ::4]
    red, green, blue = (plane[part] for plane in grid.colours)
    is_grey = np.abs(red - blue) + np.abs(green - blue) < F(0.45) * green + 12
    is_smooth = np.abs(gradients.across[part]) + np.abs(gradients.down[part]) < 11
    return float(smoothstep(np.mean(is_grey & is_smooth) / 0.14 - 0.6))


@compiled
def _votes(xx: Plane, xy: Plane, yy: Plane) -> Plane:
    """Each slanted straight edge votes along its line, on a grid half as fine: those from the left, then the right."""
    rows, columns = xx.shape
    votes = np.zeros((2, (rows + 1) // 2, (columns + 1) // 2), F)
    for y in range(rows):
        for x in range(y % 3, columns, 3):
            energy, lean = xx[y, x] + yy[y, x], xx[y, x] - yy[y, x]
            aligned = np.sqrt(lean * lean + F(4) * xy[y, x] * xy[y, x])
            if energy < 12 or aligned < F(0.8) * energy or abs(xy[y, x]) < F(0.11) * aligned:
                continue
            weight = min(np.sqrt(energy) * F(1 / 12), F(1)) * (aligned / energy - F(0.8)) * F(7.5)
            # Along the edge, and upward unless it is high in the image, as roofs are.
            step_x, step_y = F(2) * xy[y, x], -(lean + aligned)
            if y < 0.3 * rows:
                step_x, step_y, weight = -step_x, -step_y, weight * F(0.5)
            longer = max(abs(step_x), abs(step_y))
            step_x, step_y, side = step_x / longer, step_y / longer, votes[int(step_x < 0)]
            at_x, at_y = F(x / 2 + 0.25) + F(2) * step_x, F(y / 2 + 0.25) + F(2) * step_y
            while 0 <= at_x < side.shape[1] and 0 <= at_y < side.shape[0]:
                side[int(at_y), int(at_x)] += weight
                at_x, at_y = at_x + step_x, at_y + step_y
    return votes
