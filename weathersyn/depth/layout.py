"""An image's scene on a coarse grid: its sky, its ground, what stands on the ground, and the labelled objects."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.edges import links, smooth
from weathersyn.depth.geometry import Geometry
from weathersyn.depth.grid import Grid, Matte, Plane, as_matte, smoothstep
from weathersyn.depth.ground import find_bonnet, find_ground_line
from weathersyn.depth.horizon import Gradients, Perspective, find_perspective, whole_height_m
from weathersyn.depth.objects import LabelledObject
from weathersyn.depth.outlines import Outline, find_outline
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


def estimate_layout(image: Pixels, grid: Grid, view: View) -> Layout:
    """From the picture, the camera and the labels, without any depth map."""
    geometry, objects, boxed = view.geometry, view.objects, np.zeros(grid.shape, bool)
    for one in objects:
        boxed[grid.row(one.y0) : grid.row(one.y1), grid.column(one.x0) : grid.column(one.x1)] = True
    outlines = [
        find_outline(image, grid, one, boxed) if one.outline is None else Outline(one[:4], one.outline, 1)
        for one in objects
    ]
    if geometry.altitude_m:
        return _from_above(grid, geometry.altitude_m, objects, outlines)

    gradients = Gradients.of(grid)
    evident = [one for one, outline in zip(objects, outlines, strict=True) if outline.distinctness > 0.3]
    seen = find_perspective(grid, gradients, evident, geometry)
    sky = find_sky(grid, seen.horizon + 0.01 + 0.2 * grid.height * (1 - seen.certainty))
    # Where nothing else speaks for the open air, a small bright patch may as well be a lamp or a plate.
    sky *= smoothstep(2 * seen.certainty + float(sky.mean(dtype=np.float64)) / 0.03 - 1.5 * (1 - seen.certainty))
    if geometry.horizon == "auto":
        seen = _under(sky, seen, grid)
    bonnet = find_bonnet(grid, gradients, seen, evident)
    on_bonnet = smoothstep((grid.y[:, None] - bonnet) * F(grid.cells) + F(0.5))
    ground_line = find_ground_line(grid, gradients, seen, evident, boxed | (on_bonnet > 0))
    ground = smoothstep((grid.y[:, None] - ground_line) * F(grid.cells) + F(0.5)) * (1 - on_bonnet) * (1 - sky)
    ground *= smoothstep(4 * seen.certainty - 1.5)

    distances = [_distance_m(one, grid, seen, geometry) for one in objects]
    placed = sorted(map(PlacedObject, objects, distances, outlines), key=lambda one: -one.distance_m)
    inverse_depth = _background(grid, seen, geometry, sky, ground_line, placed)
    inverse_depth[grid.y[:, None] > bonnet + F(1 / grid.cells)] = 1 / _BONNET_M
    return Layout(seen, inverse_depth, as_matte(sky), as_matte(ground), bonnet, tuple(placed))


def _from_above(grid: Grid, altitude_m: float, objects: Sequence[LabelledObject], outlines: list[Outline]) -> Layout:
    return Layout(
        Perspective(-1, grid.width / 2, altitude_m, 0),
        np.full(grid.shape, 1 / altitude_m, F),
        np.zeros(grid.shape, np.uint8),
        np.full(grid.shape, 255, np.uint8),
        np.full(len(grid.x), grid.height, F),
        tuple(PlacedObject(one, altitude_m, outline) for one, outline in zip(objects, outlines, strict=True)),
    )


def _under(sky: Plane, seen: Perspective, grid: Grid) -> Perspective:
    """A sky is a sign of open country, and the horizon cannot be above it."""
    shares = sky.mean(axis=1, dtype=np.float64)
    if not (shares > 0.05).any():
        return seen
    lowest = float(grid.y[shares > 0.05][-1])
    certainty = max(seen.certainty, float(smoothstep(shares.mean() / 0.04)) * min(0.6 + seen.certainty, 1))
    return seen._replace(horizon=max(seen.horizon, lowest), certainty=certainty)


def _distance_m(thing: LabelledObject, grid: Grid, seen: Perspective, geometry: Geometry) -> float:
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
    grid: Grid, seen: Perspective, geometry: Geometry, sky: Plane, ground_line: Plane, placed: list[PlacedObject]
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
    roots = np.maximum(walls, root((grid.y - F(seen.horizon)) * per_drop)[:, None])

    sized = [one.distance_m for one in placed if one.label.kind.height_m]
    if sized:  # with no sky in sight, what is behind a close-up of people is seldom far behind them
        is_open = float(smoothstep(sky.mean(dtype=np.float64) / 0.03))
        farthest = root(1 / (max(sized) * (3 + 12 * is_open)))
        roots = np.maximum(roots, farthest + (roots - farthest) * F(0.15))
    even = root(1 / (min(1.5 * median(sized), _UNSURE_M) if sized else _UNSURE_M))
    roots = even + (roots - even) * F(0.1 + 0.9 * seen.certainty)
    for one in placed:
        if one.outline.distinctness < 1 and one.label.kind.height_m:
            _bring_forward(roots, grid, one, root(1 / one.distance_m))
    roots *= roots
    return np.asarray(roots * roots)


def _bring_forward(roots: Plane, grid: Grid, thing: PlacedObject, root: Plane) -> None:
    """An object that cannot be told from its background takes that with it, in a bulge too wide to show its box."""
    x0, y0, x1, y1 = thing.label[:4]
    shoulder = F(1.2 * (y1 - y0) + 0.05)
    across = smoothstep(1 - np.maximum(F(x0) - grid.x, grid.x - F(x1)) / shoulder)
    upward = smoothstep(1 - (F(y0) - grid.y) / shoulder) * F(min(2 - 2 * thing.outline.distinctness, 1))
    roots += np.maximum(root - roots, 0) * (upward[:, None] * across)
