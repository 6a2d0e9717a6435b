"""What stays put in a street scene: the sky, the ground, the buildings, the trees and the lamps."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from weathersyn._utils.pixels import Pixels
from weathersyn.demonstration.canvas import Canvas, Floats, PinholeCamera, ellipses, points, rectangles

LANE_M = 3.2
_NEAR_M = 1.0
_FAR_M = 2000.0

# Zenith, horizon, and the gain that such a sky puts on everything under it.
_SKIES = (
    ((62, 130, 214), (190, 220, 244), (1.03, 1.02, 0.98)),
    ((104, 164, 222), (226, 236, 242), (1.0, 1.0, 1.0)),
    ((92, 136, 196), (252, 216, 170), (1.08, 0.98, 0.86)),
    ((150, 170, 196), (228, 232, 236), (0.92, 0.94, 0.97)),
    ((120, 140, 204), (248, 210, 200), (1.02, 0.94, 0.94)),
)
_WALLS = (
    (176, 92, 70), (146, 78, 64), (226, 204, 164), (232, 224, 208), (218, 168, 92), (150, 170, 180),
    (196, 190, 180), (216, 156, 134), (156, 176, 150), (112, 120, 134), (194, 132, 90), (238, 214, 140),
)  # fmt: skip
_SHOP_SIGNS = ((150, 40, 44), (30, 92, 76), (36, 66, 116), (44, 44, 50), (210, 146, 50), (226, 220, 206))
_LEAVES = ((74, 126, 56), (56, 108, 62), (112, 146, 58), (196, 134, 48), (88, 134, 70))

_OnWall = Callable[[Floats, Floats], Floats]


def pick(rng: Generator, colours: ArrayLike) -> Floats:
    """One of the colours, slightly varied."""
    table = np.asarray(colours)
    colour: Floats = table[rng.integers(len(table))] * rng.uniform(0.92, 1.05) + rng.uniform(-5, 5, 3)
    return colour


@dataclass(frozen=True)
class Street:
    lanes: int
    pavement_m: float
    crossing_m: float
    """The distance to the zebra crossing."""
    sun: float
    """How far a shadow falls to the right for each metre of height."""

    @property
    def kerb_m(self) -> float:
        return self.lanes * LANE_M / 2

    @property
    def wall_m(self) -> float:
        return self.kerb_m + self.pavement_m


@dataclass(frozen=True)
class Building:
    side: int
    near_m: float
    far_m: float
    floors: int

    @property
    def height_m(self) -> float:
        return 1.6 + 3.1 * self.floors


def draw_sky(camera: PinholeCamera, rng: Generator) -> tuple[Pixels, Floats, Floats]:
    """A small image of the sky over the whole frame, the colour of its horizon, and the gain of its light."""
    zenith, horizon, light = np.array(_SKIES[rng.integers(len(_SKIES))])
    width, height = 160, 96
    elevation = np.clip(1 - np.linspace(0, camera.height, height) / camera.horizon_y, 0, 1)[:, None, None]
    clear = horizon + (zenith + rng.uniform(-6, 6, 3) - horizon) * elevation**0.7
    billows = sum(
        cv2.resize(rng.normal(size=(3 * cells, 2 * cells)), (width, height), interpolation=cv2.INTER_CUBIC) / cells
        for cells in (3, 7, 16)
    )
    cloud = np.clip(2 * np.asarray(billows) + rng.uniform(-0.5, 0.2), 0, 0.9)[..., None] * elevation**0.4
    return (clear + (np.minimum(250 * light, 255) - clear) * cloud).astype(np.uint8), horizon, light


def plan_buildings(rng: Generator) -> list[Building]:
    """Both sides of the street, far to near."""
    buildings = []
    for side in (-1, 1):
        near_m, most_floors = 2.0, rng.integers(2, 7)
        while near_m < 130:
            far_m = near_m + rng.uniform(7, 14) + near_m / 5
            buildings.append(Building(side, near_m, far_m, int(rng.integers(most_floors // 2, most_floors + 1))))
            near_m = far_m + rng.choice([0, 0, 0, 5])
    return sorted(buildings, key=lambda building: -building.near_m)


def on_ground(left: ArrayLike, right: ArrayLike, near: ArrayLike, far: ArrayLike) -> Floats:
    x, z = rectangles(left, right, near, far)
    return points(x, 0, z)


def draw_ground(canvas: Canvas, street: Street, rng: Generator) -> None:
    paving = pick(rng, ((184, 178, 168), (170, 170, 172), (190, 164, 146), (200, 190, 168)))
    asphalt = rng.uniform(74, 122) + np.array((0, 1, rng.uniform(0, 9)))
    kerb, wall, sides = street.kerb_m, street.wall_m, np.array([[-1], [1]])
    reach = canvas.camera.width / canvas.camera.focal_px
    depths = np.array([_NEAR_M, _NEAR_M, _FAR_M, _FAR_M])
    canvas.solid(points(canvas.camera.x_m + depths * reach * (-1, 1, 1, -1), 0, depths), paving)
    along, across = np.arange(kerb, wall, 0.8), np.arange(2, 24, 0.8)
    canvas.decal(on_ground(sides * along, sides * (along + 0.015), _NEAR_M, 40), paving * 0.9)
    canvas.decal(on_ground(sides * kerb, sides * wall, across, across + 0.015), paving * 0.9)
    for beyond_kerb, colour in ((0.3, paving * 1.14), (0.1, asphalt * 0.7), (0, asphalt)):
        canvas.decal(on_ground(-kerb - beyond_kerb, kerb + beyond_kerb, _NEAR_M, _FAR_M), colour)
    lane_edges = np.arange(street.lanes)[:, None] * LANE_M - kerb
    tyre_tracks = lane_edges + np.array((0.55, 2.15))
    canvas.decal(on_ground(tyre_tracks, tyre_tracks + 0.5, _NEAR_M, 200), asphalt * 0.965)

    white, crossing = (232, 232, 226), street.crossing_m
    starts = np.arange(rng.uniform(_NEAR_M, 4), 120, 5)
    dashes = starts[(starts < crossing - 3.5) | (starts > crossing + 4)]
    canvas.decal(on_ground(lane_edges[1:] - 0.06, lane_edges[1:] + 0.06, dashes, dashes + 2.4), white)
    edge_lines = on_ground(sides * (kerb - 0.35), sides * (kerb - 0.25), [_NEAR_M, crossing + 4], [crossing - 1, 200])
    canvas.decal(edge_lines, pick(rng, (white, white, (232, 196, 72))))
    stripes = np.arange(-kerb + 0.45, kerb - 0.6, 1.0)
    canvas.decal(on_ground(stripes, stripes + 0.5, crossing, crossing + 3), white)


def round_shadow(x: float, z: float, radius_x: float, radius_z: float) -> Floats:
    across, along = ellipses(x, z, radius_x, radius_z)
    return points(across, 0, along)


def building_shadow(street: Street, building: Building) -> Floats:
    wall = building.side * street.wall_m
    return on_ground(wall, wall + street.sun * building.height_m, building.near_m, building.far_m)


def draw_skyline(canvas: Canvas, rng: Generator) -> None:
    """Towers that close the far end of the street."""
    for distance_m in np.linspace(420, 220, 9):
        left, width, height = rng.uniform(-55, 35), rng.uniform(14, 28), rng.uniform(14, 62)
        colour = pick(rng, ((150, 162, 180), (176, 176, 182), (128, 144, 166)))
        canvas.solid(points(*rectangles(left, left + width, 0, height), distance_m), colour)
        floors = np.arange(4, height - 3, 4)
        canvas.decal(points(*rectangles(left + 1, left + width - 1, floors, floors + 1.4), distance_m), colour * 0.84)
    canvas.solid(points(*ellipses(np.arange(-24, 25, 4), 3, 3.5, rng.uniform(3, 7, 13)), 190), _LEAVES[1])


def draw_building(canvas: Canvas, street: Street, building: Building, rng: Generator) -> None:
    side, wall = building.side, pick(rng, _WALLS)

    def on_gable(along: Floats, up: Floats) -> Floats:
        return points(side * (street.wall_m + along), up, building.near_m)

    def on_front(along: Floats, up: Floats) -> Floats:
        return points(side * street.wall_m, up, building.near_m + along)

    if building.near_m > 3:
        _draw_wall(canvas, on_gable, 12, building, wall, 0.88, rng)
    brightness = 1.02 if side * street.sun > 0 else 0.74
    _draw_wall(canvas, on_front, building.far_m - building.near_m, building, wall, brightness, rng)


def _draw_wall(
    canvas: Canvas, on_wall: _OnWall, length: float, building: Building, wall: Floats, lit: float, rng: Generator
) -> None:
    def paint(left: ArrayLike, right: ArrayLike, low: ArrayLike, high: ArrayLike, colour: ArrayLike) -> None:
        canvas.decal(on_wall(*rectangles(left, right, low, high)), np.multiply(colour, lit))

    top, trim, glass = building.height_m, wall * 0.3 + 172, pick(rng, ((58, 80, 106), (70, 98, 120), (52, 64, 80)))
    canvas.solid(on_wall(*rectangles(0, length, 0, top)), wall * lit)
    bays = max(2, round(length / rng.uniform(2.2, 3.0)))
    bay = length / bays
    middles, half = (np.arange(bays) + 0.5) * bay, bay * rng.uniform(0.2, 0.32)
    sills = 4.7 + 3.1 * np.arange(building.floors - 1)[:, None]
    paint(0, length, top - 0.4, top, trim)
    if building.near_m > 45:  # finer detail would be under a pixel wide
        paint(middles - half, middles + half, np.vstack([[0.8], sills]), np.vstack([[2.9], sills + 1.8]), glass)
        return
    paint(0, length, [0, top - 0.55, 3.75], [0.45, top - 0.4, 3.95], wall * 0.72)
    paint(middles - half - 0.13, middles + half + 0.13, sills - 0.16, sills + 1.95, trim)
    paint(middles - half, middles + half, sills, sills + 1.8, glass)
    paint(middles - half, middles + half, sills + rng.uniform(0.7, 1.75, (len(sills), bays)), sills + 1.8, glass + 56)
    paint(middles - 0.03, middles + 0.03, sills, sills + 1.8, trim)

    sign, half = pick(rng, _SHOP_SIGNS), bay * rng.uniform(0.3, 0.42)
    bottoms = np.where(np.arange(bays) == rng.integers(bays), 0.1, 0.7)  # one bay is the door
    paint(middles - half - 0.1, middles + half + 0.1, bottoms - 0.1, 2.8, sign * 0.8)
    paint(middles - half, middles + half, bottoms, 2.7, glass)
    paint(middles - half, middles + half, 2.2, 2.7, glass + 34)
    paint(0.4, length - 0.4, 2.95, 3.6, sign)
    letters = length * 0.3 + 0.45 * np.flatnonzero(rng.random(int(length)) < 0.8)
    paint(letters, letters + 0.3, 3.13, 3.42, (240, 232, 210) if sign.mean() < 150 else (60, 56, 56))


def pick_leaves(rng: Generator) -> Floats:
    return pick(rng, _LEAVES)


def draw_tree(canvas: Canvas, x: float, z: float, leaves: Floats, sun: float, rng: Generator) -> None:
    radius = rng.uniform(1.2, 1.7)
    middle = 2.7 + radius * 1.2
    canvas.solid(points(x + np.array([-0.13, 0.13, 0.07, -0.07]), [0, 0, middle, middle], z), (88, 68, 54))
    # Ever smaller and lighter clumps, gathered towards the sun, give the crown its volume.
    layers = ((22, 0.34, 0.62), (26, 0.22, 0.84), (34, 0.13, 1.05), (26, 0.08, 1.3))
    for layer, (clumps, size, gain) in enumerate(layers):
        turn = rng.uniform(0, 2 * np.pi, clumps)
        reach = radius * np.linspace(0, 1, clumps) ** 0.5 * (0.8 - 0.04 * layer)
        across = x + reach * np.cos(turn) - np.sign(sun) * 0.07 * layer
        up = middle + 1.2 * reach * np.sin(turn) + 0.1 * layer
        canvas.solid(points(*ellipses(across, up, radius * size * 1.1, radius * size), z), leaves * gain)


def draw_lamp(canvas: Canvas, x: float, z: float) -> None:
    inward = -np.sign(x)
    left, right = x + inward * np.array([[-0.09, -0.045, 0, 0.75], [0.09, 0.045, 1.2, 1.4]])
    canvas.solid(points(*rectangles(left, right, [0, 0, 5.42, 5.36], [0.9, 5.5, 5.5, 5.52]), z), (52, 58, 64))
    canvas.solid(points(*rectangles(x + inward * 0.82, x + inward * 1.34, 5.29, 5.36), z), (244, 238, 214))
