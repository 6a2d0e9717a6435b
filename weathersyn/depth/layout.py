"""An image's scene on a coarse grid: its sky, its ground, what stands on the ground, and the labelled objects."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled, inlined
from weathersyn._utils.pixels import Pixels
from weathersyn.depth.edges import links, smooth
from weathersyn.depth.geometry import Geometry
from weathersyn.depth.grid import Picture
from weathersyn.depth.ground import find_bonnet, find_ground_line
from weathersyn.depth.horizon import Gradients, Perspective, find_perspective, whole_height_m
from weathersyn.depth.objects import LabelledObject
from weathersyn.depth.outlines import DISTINCT, Outline, find_outline
from weathersyn.depth.planes import Matte, Plane, as_matte, smoothstep
from weathersyn.depth.sky import find_sky
from weathersyn.depth.view import View

F = np.float32
_UNSURE_M = 15
_BONNET_M = 0.2
_SKYLINE_M = 14
"""The usual height of the houses and trees along a street."""
_LARGEST_DISAGREEMENT = 1.2


class PlacedObject(NamedTuple):
    label: LabelledObject
    distance_m: float
    outline: Outline


class Layout(NamedTuple):
    """Small enough to keep for every training image."""

    perspective: Perspective
    inverse_depth: NDArray[np.floating]
    """One over the distance in metres of what is behind the objects. In the sky, that of what stands before it."""
    sky: Matte
    ground: Matte
    bonnet: Plane
    """For each column, the y at which the car's own bonnet starts."""
    objects: tuple[PlacedObject, ...]
    """From the farthest."""
    is_measured: bool = False
    """Whether `inverse_depth` is from a depth map, and so holds the objects too."""


class Earlier(NamedTuple):
    """The layout of an earlier frame from the same camera."""

    layout: Layout
    share: float
    """How far the horizon and the bonnet move from that frame's to this one's."""


def estimate_layout(image: Pixels, grid: Picture, view: View, earlier: Earlier | None = None) -> Layout:
    """From the picture, the camera and the labels, without any depth map."""
    geometry = view.geometry
    objects = [
        one
        for one in view.objects
        if max(one.x0, 0) < min(one.x1, grid.width) and max(one.y0, 0) < min(one.y1, grid.height)
    ]
    boxed = _cells_in(objects, grid)
    outlines = [
        find_outline(image, grid, one, boxed) if one.outline is None else Outline(one[:4], one.outline, 1)
        for one in objects
    ]
    if geometry.altitude_m:
        return _from_above(grid, geometry.altitude_m, objects, outlines)

    gradients = Gradients.of(grid)
    evident = [one for one, outline in zip(objects, outlines, strict=True) if outline.distinctness > DISTINCT]
    sky = find_sky(grid, (0.72 if geometry.horizon == "auto" else geometry.horizon + 0.02) * grid.height)
    seen = find_perspective(grid, gradients, sky, evident, geometry)
    if earlier:
        seen = Perspective(
            *(old + earlier.share * (new - old) for old, new in zip(earlier.layout.perspective, seen, strict=True))
        )
    sky, seen = _above_horizon(sky, seen, grid, geometry.horizon == "auto" and not earlier)
    bonnet = find_bonnet(grid, gradients, seen, evident)
    if earlier:
        bonnet = earlier.layout.bonnet + F(earlier.share) * (bonnet - earlier.layout.bonnet)
    on_bonnet = grid.y[:, None] > bonnet
    ground_line = find_ground_line(grid, gradients, seen, evident, _cells_in(evident, grid) | on_bonnet)
    is_ground = (grid.y[:, None] > ground_line) & ~on_bonnet & (sky < 0.5)
    ground = is_ground * as_matte(smoothstep(4 * seen.certainty - 1.5))

    distances = [_distance_m(one, grid, seen, geometry) for one in objects]
    placed = sorted(map(PlacedObject, objects, distances, outlines), key=lambda one: -one.distance_m)
    placed = [one for one in placed if not _floats(one.label, seen)]
    _spare(ground, grid, placed)
    inverse_depth = _background(grid, seen, geometry, sky, ground_line, placed)
    if on_bonnet.any():  # by degrees and in metres, or its edge would be a staircase in the fog
        inside = np.clip((grid.y[:, None] - bonnet) * F(grid.cells / 3), 0, 1) * (bonnet < grid.height)
        inverse_depth = 1 / ((1 - inside) / inverse_depth + inside * F(_BONNET_M))
    return Layout(seen, inverse_depth, as_matte(sky), ground, bonnet, tuple(placed))


def _floats(thing: LabelledObject, seen: Perspective) -> bool:
    """Whether a large vehicle's wheels are far above the ground, as in a poster. It is then left to the wall."""
    height = thing.y1 - thing.y0
    is_large_vehicle = thing.kind.shape == "vehicle" and thing.outline is None and height > 0.05
    return is_large_vehicle and thing.y1 - seen.horizon < 0.25 * height * seen.camera_height_m / (
        thing.kind.height_m or 1
    )


def _cells_in(objects: Sequence[LabelledObject], grid: Picture) -> NDArray[np.bool_]:
    boxed = np.zeros(grid.shape, bool)
    for one in objects:
        boxed[grid.row(one.y0) : grid.row(one.y1), grid.column(one.x0) : grid.column(one.x1)] = True
    return boxed


def _spare(ground: Matte, grid: Picture, placed: Sequence[PlacedObject]) -> None:
    """An object without an outline must not be buried in snow. A level strip stays bare, too wide to show its box."""
    for one in placed:
        x0, y0, x1, y1 = one.label[:4]
        if one.outline.distinctness <= DISTINCT:
            reach, rows = y1 - y0 + 0.01, slice(grid.row(y0 - 0.005), grid.row(y1 + 0.005))
            beside = np.maximum(F(x0) - grid.x, grid.x - F(x1)) / F(reach)
            ground[rows] = np.minimum(ground[rows], as_matte(smoothstep(beside - 0.3)))


def _from_above(grid: Picture, altitude_m: float, objects: Sequence[LabelledObject], outlines: list[Outline]) -> Layout:
    return Layout(
        Perspective(-1, grid.width / 2, altitude_m, 0),
        np.full(grid.shape, 1 / altitude_m, F),
        np.zeros(grid.shape, np.uint8),
        np.full(grid.shape, 255, np.uint8),
        np.full(len(grid.x), grid.height, F),
        tuple(PlacedObject(one, altitude_m, outline) for one, outline in zip(objects, outlines, strict=True)),
    )


def _above_horizon(sky: Plane, seen: Perspective, grid: Picture, may_move: bool) -> tuple[Plane, Perspective]:
    """A horizon that is sure cuts the sky off, and one that is a guess moves down below it."""
    sure = seen.certainty * seen.certainty * seen.certainty
    # Where little speaks for the open air, a small bright patch may as well be a lamp or a plate.
    sky = sky * smoothstep(3.5 * sure + float(sky.mean(dtype=np.float64)) / 0.03 - 2)
    sky[grid.row(seen.horizon + 0.01 + 0.3 * grid.height * (1 - sure)) :] = 0
    rows = grid.y[sky.mean(axis=1, dtype=np.float64) > 0.05]
    if not (may_move and len(rows)):
        return sky, seen
    return sky, seen._replace(horizon=max(seen.horizon, float(rows[-1])))


def _distance_m(thing: LabelledObject, grid: Picture, seen: Perspective, geometry: Geometry) -> float:
    """By where its feet are, as far as its size allows: near the horizon, a pixel's error is tens of metres."""
    by_feet = max(thing.y1 - seen.horizon, 0) / (geometry.focal * seen.camera_height_m)
    nearness = seen.certainty * by_feet + (1 - seen.certainty) / _UNSURE_M
    if tall := thing.kind.height_m:
        by_size = (thing.y1 - thing.y0) / (geometry.focal * tall)
        if whole_height_m(thing, grid):
            nearness = min(max(nearness, by_size / _LARGEST_DISAGREEMENT), by_size * _LARGEST_DISAGREEMENT)
        else:  # the box holds only a part of it
            nearness = min(max(nearness, by_size), by_size * 1.4)
    return 1 / max(nearness, 1 / geometry.backdrop_m)


def _background(
    grid: Picture, seen: Perspective, geometry: Geometry, sky: Plane, ground_line: Plane, placed: list[PlacedObject]
) -> Plane:
    """The ground, and walls that stand where it ends. Worked out in fourth roots, which are close to logarithms."""

    def root(nearness: Plane | float) -> Plane:
        return np.asarray(np.sqrt(np.sqrt(np.maximum(nearness, F(1 / geometry.backdrop_m)))), F)

    def along(values: Plane, reach: float) -> Plane:
        return np.asarray(grid.blurred(grid.blurred(values[None], reach, 0), reach, 0)[0])

    per_drop = F(1 / (geometry.focal * seen.camera_height_m))
    by_foot = root((ground_line - F(seen.horizon)) * per_drop)
    # The higher a house or tree reaches into the picture, the nearer it is.
    skyline = sky.sum(axis=0, dtype=np.float64).astype(F) * F(1 / grid.cells)
    reach = F(seen.horizon) - skyline
    # One that leaves the picture at the top is about as far to the side of the street as it is high.
    reach = np.maximum(reach, np.abs(grid.x - F(seen.vanishing_x)) * smoothstep(1 - skyline / F(0.1)))
    by_skyline = root(reach * F(1 / (geometry.focal * _SKYLINE_M)))
    low, high = along(by_foot, 0.04), along(np.maximum(by_skyline, F(0.5) * (by_foot + by_skyline)), 0.15)
    # What ends the ground may be a low hedge or a parked car, so higher up the street's broad shape takes over.
    risen = smoothstep(
        (along(ground_line, 0.04) - grid.y[:, None]) * (F(1 / (3 * geometry.focal)) / (low * low * low * low))
    )
    walls = low + (high - low) * risen
    smooth(walls, links(grid.colours, 0.93, 40))
    standing = [one for one in placed if one.label.kind.height_m]
    _bulge(
        walls, grid.cells, _rows_for_bulges(standing, [one.distance_m for one in standing]), -1, 1.2
    )  # none is before it
    roots = np.maximum(walls, root((grid.y - F(seen.horizon)) * per_drop)[:, None])

    sized = [one.distance_m for one in standing]
    if sized:  # with no sky in sight, what is behind a close-up of people is seldom far behind them
        is_open = float(smoothstep(sky.mean(dtype=np.float64) / 0.03))
        farthest = root(1 / (median(sized) * (2.5 + 12 * is_open)))
        roots = np.maximum(roots, farthest + (roots - farthest) * F(0.15))
    even = root(1 / (min(1.5 * median(sized), _UNSURE_M) if sized else _UNSURE_M))
    roots = even + (roots - even) * F(0.05 + 0.95 * seen.certainty * seen.certainty * seen.certainty)
    # A person takes the background along: all the way where the two cannot be told apart, and otherwise far enough to
    # hide a flaw in the outline.
    people = [one for one in standing if one.label.kind.shape == "person"]
    behind = [one.distance_m * (1 + 3 * max(one.outline.distinctness - 0.5, 0)) for one in people]
    _bulge(roots, grid.cells, _rows_for_bulges(people, behind), 1, 1.2)
    # A near car is so large that as wide a bulge would clear half the picture of its fog.
    others = [one for one in standing if one.label.kind.shape != "person" and one.outline.distinctness < 1]
    _bulge(roots, grid.cells, _rows_for_bulges(others, [2.5 * one.distance_m for one in others]), 1, 0.6)
    roots *= roots
    return np.asarray(roots * roots)


def _rows_for_bulges(placed: Sequence[PlacedObject], distances_m: Sequence[float]) -> Plane:
    rows = [(*one.label[:4], 1 / math.sqrt(math.sqrt(metres))) for one, metres in zip(placed, distances_m, strict=True)]
    return np.array(rows, F).reshape(-1, 5)


@compiled
def _bulge(roots: Plane, cells: int, objects: Plane, direction: int, reach: float) -> None:
    """Move the background around each object to its root, if that is nearer (1) or if it is farther (-1).

    The bulge runs out over `reach` times the object's height and has no edge, so that it does not show the box.
    """
    rows, columns = roots.shape
    across = np.empty(columns, F)
    for number in range(len(objects)):
        x0, y0, x1, y1, root = (
            objects[number, 0],
            objects[number, 1],
            objects[number, 2],
            objects[number, 3],
            objects[number, 4],
        )
        shoulder = F(reach) * (y1 - y0 + F(0.04))
        left, right = max(int((x0 - shoulder) * cells), 0), min(int((x1 + shoulder) * cells) + 1, columns)
        for x in range(left, right):
            across[x] = _eased(max(x0 - F((x + 0.5) / cells), F((x + 0.5) / cells) - x1) / shoulder)
        for y in range(max(int((y0 - shoulder) * cells), 0), rows):
            upward, line, weights = _eased((y0 - F((y + 0.5) / cells)) / shoulder), roots[y, left:right], across[left:]
            for x in range(len(line)):
                line[x] += F(direction) * max(F(direction) * (root - line[x]), F(0)) * (upward * weights[x])


@inlined
def _eased(outside: np.float32) -> np.float32:
    inside = min(max(F(1) - outside, F(0)), F(1))
    return inside * inside * (F(3) - F(2) * inside)
