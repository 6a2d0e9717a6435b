"""Lamps on vehicles and along the street, with their halos and their reflections in the road."""

import numpy as np

from weathersyn.depth.view import Plane
from weathersyn.effects.physical.stage import Stage

_TAIL, _WHITE, _HALOGEN, _SODIUM, _GREEN, _BLUE = np.array(
    [(1, 0.1, 0.07), (0.95, 0.97, 1), (1, 0.78, 0.45), (1, 0.5, 0.15), (0.05, 1, 0.65), (0.15, 0.3, 1)], np.float32
)
_STREET = np.array([_WHITE, _WHITE, _WHITE, _HALOGEN, _HALOGEN, _SODIUM, _SODIUM, _TAIL, _GREEN, _BLUE])
_SIDE_ON = 2.1
"""A vehicle that is this many times as wide as high shows only one lamp."""

# A lamp is a row of x, y, radius, the y of the ground below it, its distance in metres, and its linear RGB.


def vehicle_lamps(stage: Stage, share: float) -> Plane:
    """A pair of head or tail lamps on a share of the labelled vehicles. There are none without labels."""
    vehicles = np.array([thing[:5] for thing in stage.view.objects if thing.is_vehicle], np.float32).reshape(-1, 5)
    x0, y0, x1, y1, distance = vehicles.T
    lit, facing, inset, rise, size, power, colour = stage.rng.random((7, len(vehicles)), np.float32)
    is_head = facing < 0.4
    width, height = x1 - x0, y1 - y0
    # Of a vehicle that is seen at an angle, the end that shows is the one farther from the image's middle.
    face = np.minimum(width, 1.3 * height)
    left = np.where(x0 + x1 < stage.width, x0, x1 - face)
    x = left + face * np.array([0.1 + 0.1 * inset, 0.9 - 0.1 * inset])
    y = y1 - height * (np.where(is_head, 0.36, 0.48) + 0.12 * rise)
    radius = np.minimum(face, height) * (0.025 + 0.035 * size) + 0.0004
    head = np.where(colour[:, None] < 0.5, _WHITE, _HALOGEN)
    rgb = np.where(is_head[:, None], 4 * head, 2.5 * _TAIL) * (0.3 + 2.5 * power * power)[:, None]
    covered = (x[..., None] > x0) & (x[..., None] < x1) & (y[:, None] > y0) & (y[:, None] < y1) & (y1[:, None] < y1)
    shown = (lit < share) & ~covered.any(axis=2) & (width < _SIDE_ON * height) & (face > 0.6 * height)
    pairs = np.array([np.column_stack([side, y, radius, y1, distance, rgb]) for side in x], np.float32)
    # A tail has a lit number plate between its lamps.
    plates = np.column_stack(
        [x.mean(axis=0), y + 0.1 * height, radius, y1, distance, _HALOGEN * (0.6 * inset[:, None])]
    )
    return np.concatenate([pairs[shown], plates[shown.all(axis=0) & ~is_head]], dtype=np.float32)


def street_lamps(stage: Stage, count: int) -> Plane:
    """Street lights, signals and windows, beside and above the road, wherever nothing nearer hides them."""
    across, far, high, size, power = stage.rng.random((5, count), np.float32)
    distance = 12 + 130 * far * np.sqrt(far)
    scale, camera = stage.focal / distance, stage.view.geometry.camera_height_m
    x = stage.width / 2 + (2 * across - 1) * np.minimum(30 * scale, stage.width / 2)
    y = stage.horizon - (1.5 + 7.5 * high - camera) * scale
    rgb = _STREET[stage.rng.integers(len(_STREET), size=count)] * (0.3 + 6 * power**2 * power)[:, None]
    lamps = np.column_stack(
        [x, y, (0.04 + 0.12 * size * size) * scale + 0.0005, stage.horizon + camera * scale, distance, rgb]
    )
    hidden = stage.inverse_depth_at(x, y) * np.minimum(distance, stage.view.geometry.backdrop_m) > 2
    return np.asarray(lamps[~hidden], np.float32)


def shine(stage: Stage, lamps: Plane, *, power: float, halo: float, gloss: float = 0, extinction: float = 0) -> None:
    """`halo` is the share of the light that spreads wide, and `gloss` how much of it the road mirrors."""
    if not len(lamps):
        return
    x, y, radius, ground, distance = lamps[:, :5].T
    rgb = lamps[:, 5:] * (power * np.exp(-extinction * distance, dtype=np.float64))[:, None].astype(np.float32)
    stage.lights.append(np.column_stack([x, y, 1.2 * radius, radius, rgb]))
    stage.add_glows(np.column_stack([x, y, 5 * radius, 5 * radius, rgb * np.float32(halo / 20)]))
    if gloss:
        length = np.minimum(0.6 * (ground - y) + 2 * radius, 0.04)
        stage.add_glows(np.column_stack([x, ground + 1.5 * length, 1.6 * radius, length, rgb * np.float32(gloss / 8)]))
