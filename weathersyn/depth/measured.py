"""A depth map's part in the scene: its distances, and the sky and ground that they imply."""

import cv2
import numpy as np

from weathersyn.depth.edges import stretched
from weathersyn.depth.grid import Grid
from weathersyn.depth.horizon import Perspective, whole_height_m
from weathersyn.depth.layout import Layout
from weathersyn.depth.planes import Plane, as_matte, smoothstep
from weathersyn.depth.view import View, reduced_map

F = np.float32
_SKY_BEYOND_M = 1000
_KERB_M = 0.3
"""What is less than this above the road is ground."""


def with_map(estimate: Layout, grid: Grid, view: View) -> Layout:
    """The `estimate` from the picture alone fills the map's holes, and gives a relative map its scale."""
    assert view.measured is not None
    measured, sky = view.measured, estimate.sky * F(1 / 255)
    if min(measured.shape) < 4 and not np.isnan(measured).any():  # one distance for all, which tells nothing more
        measured = stretched(measured, grid.shape)
    if view.is_relative:
        scaled = _in_metres(measured, _on_grid(measured, grid), estimate, grid, view)
        if scaled is None:
            return estimate
        measured = scaled
    cells = _on_grid(measured, grid)
    is_known = ~np.isnan(cells)
    sky = _sky(cells, sky)
    cells, support = _filled(cells, estimate.inverse_depth, grid)
    seen, ground = _ground(cells, estimate, grid, view.geometry.focal)
    ground += (estimate.ground * F(1 / 255) - ground) * (1 - np.maximum(support, is_known))
    inverse_depth = np.where(np.isnan(measured), stretched(cells, measured.shape), measured)
    return estimate._replace(
        perspective=seen,
        inverse_depth=inverse_depth,
        sky=as_matte(sky),
        ground=as_matte(ground * (1 - sky) * (grid.y[:, None] < estimate.bonnet)),
        objects=tuple(one._replace(distance_m=1 / _at_centre(cells, one.label[:4], grid)) for one in estimate.objects),
        is_measured=True,
    )


def _on_grid(measured: Plane, grid: Grid) -> Plane:
    cells = reduced_map(measured, grid.cells)
    return np.asarray(cv2.resize(cells, grid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), F)


def _at_centre(cells: Plane, box: tuple[float, ...], grid: Grid) -> float:
    x0, y0, x1, y1 = box
    rows, columns = grid.shape
    return float(cells[min(grid.row((3 * y0 + 2 * y1) / 5), rows - 1), min(grid.column((x0 + x1) / 2), columns - 1)])


def _in_metres(measured: Plane, cells: Plane, estimate: Layout, grid: Grid, view: View) -> Plane | None:
    """Scaled to agree with the objects of known height, or else with the picture's near ground. None if it is flat."""
    known = cells[~np.isnan(cells)]
    if not len(known):
        return None
    # Its farthest part is the sky if there is one, and otherwise as far as the picture's own farthest part.
    zero = F(np.percentile(known, 1))
    farthest = F(1 / (10 * _SKY_BEYOND_M) if estimate.sky.mean() > 2.55 else estimate.inverse_depth.min())
    if estimate.perspective.certainty < 0.5:
        farthest = min(farthest, F(np.median(estimate.inverse_depth) / 3))
    pairs = [
        (1 / one.distance_m, _at_centre(cells, one.label[:4], grid))
        for one in estimate.objects
        if whole_height_m(one.label, grid) and one.distance_m < view.geometry.backdrop_m / 2
    ]
    wanted, given = np.array(pairs, F).reshape(-1, 2).T
    if not (given > zero).any():
        is_near_ground = (estimate.ground > 200) & (estimate.inverse_depth > 1 / 20)
        where = is_near_ground if is_near_ground.any() else np.ones(grid.shape, bool)
        wanted, given = estimate.inverse_depth[where], cells[where]
    telling = (given > zero) & (wanted > farthest)
    if not telling.any():
        return None
    scale = F(np.median((wanted[telling] - farthest) / (given[telling] - zero)))
    return np.asarray(farthest + scale * np.maximum(measured - zero, 0), F)


def _sky(cells: Plane, looks_like_sky: Plane) -> Plane:
    """What the map puts at infinity, and what looks like sky where the map has a hole or its farthest values.

    A model that gives metres has a largest distance, such as 80 m, and puts the sky there.
    """
    is_endless, is_hole, rest = cells < 1 / _SKY_BEYOND_M, np.isnan(cells), cells[looks_like_sky < 0.5]
    if is_endless.mean() > 0.01 or np.isnan(rest).all():
        return np.asarray(np.maximum(is_endless, looks_like_sky * is_hole), F)
    is_far = cells < min(np.nanpercentile(rest, 20), np.nanmedian(rest) / 1.5)
    return np.asarray(np.maximum(is_endless, looks_like_sky * (is_hole | is_far)), F)


def _filled(cells: Plane, estimate: Plane, grid: Grid) -> tuple[Plane, Plane]:
    """The map without holes, and how far each cell rests on measurements close by.

    The wider a hole, the wider the stretch that is averaged, so that a lidar's top line hangs no curtains.
    """
    is_known = ~np.isnan(cells)
    roots, filled = np.sqrt(np.sqrt(np.where(is_known, cells, 0))), np.sqrt(np.sqrt(estimate))
    for reach in (0.5, 0.2, 0.07, 0.02):
        total, share = (grid.blurred(grid.blurred(plane, reach), reach) for plane in (roots, is_known))
        support = smoothstep(share / F(0.25))
        filled += (total / np.maximum(share, F(1e-6)) - filled) * support
    # Above the highest measurement, what it hit goes on upward. The ground below it has no part in that.
    tops, has_top = is_known.argmax(axis=0), is_known.max(axis=0)
    usual = int(np.median(tops[has_top])) if has_top.any() else 0
    has_top &= tops <= usual + 0.02 * grid.cells  # at the picture's sides, a lidar may have seen only the ground
    highest = (roots[tops, np.arange(len(tops))] * has_top)[None]
    risen = (np.where(has_top, tops, usual) - np.arange(len(cells))[:, None]) * F(1 / grid.cells)
    for reach in (0.6, 0.25, 0.08):
        total, share = (grid.blurred(plane, reach, 0) for plane in (highest, has_top[None]))
        weight = (risen > 0) * smoothstep(1.5 - risen / F(0.5 * reach)) * (share > 0)
        filled += (total / np.maximum(share, F(1e-6)) - filled) * weight
    filled *= filled
    return np.where(is_known, cells, filled * filled), support


def _ground(cells: Plane, estimate: Layout, grid: Grid, focal: float) -> tuple[Perspective, Plane]:
    """The plane that fits the road ahead gives the horizon and the camera's height. What lies in it is ground."""
    rows, columns = grid.shape
    ahead = np.zeros(grid.shape, bool)
    ahead[rows * 3 // 5 :, columns // 4 : columns - columns // 4] = True
    ahead &= grid.y[:, None] < estimate.bonnet
    if np.count_nonzero(ahead & (estimate.ground > 127)) > 50:
        ahead &= estimate.ground > 127
    y, x = np.nonzero(ahead)
    places = np.column_stack([np.ones(len(y)), grid.x[x] - grid.width / 2, grid.y[y]])
    nearness, fitting = cells[y, x].astype(np.float64), np.ones(len(y), bool)
    for tolerance in (0.3, 0.12, 0.06):
        # Rounded, since the last digits differ between processors.
        constant, roll, slope = plane = np.linalg.lstsq(places[fitting], nearness[fitting])[0].round(6)
        fitting = np.abs(places @ plane - nearness) < tolerance * nearness
    horizon = -constant / slope if slope > 0 else -np.inf
    if fitting.sum() <= 0.3 * len(y) or not -2 < horizon / grid.height < 1:  # a wall, or a view from above
        return estimate.perspective, estimate.ground * F(1 / 255)
    camera_height_m = float(1 / (slope * focal))
    level = (constant + roll * (grid.x - grid.width / 2) + slope * grid.y[:, None]).astype(F)
    risen_m = F(camera_height_m) * (1 - level / cells)
    # Farther off, a slight slope of the street is a larger height.
    ground = smoothstep(3 - 3 * (risen_m - F(0.006) / cells) / F(1.2 * _KERB_M)) * (level > 0)
    return Perspective(float(horizon), estimate.perspective.vanishing_x, camera_height_m, 1), ground
