"""Lamps on vehicles and along the street, with their halos and their reflections in the road."""

import numpy as np

from weathersyn.depth.edges import cell_colours
from weathersyn.depth.layout import PlacedObject
from weathersyn.depth.outlines import DISTINCT
from weathersyn.depth.planes import Plane
from weathersyn.effects.physical.stage import Stage

F = np.float32
_TAIL, _WHITE, _HALOGEN, _SODIUM, _GREEN, _BLUE = np.array(
    [(1, 0.06, 0.05), (0.95, 0.97, 1), (1, 0.78, 0.45), (1, 0.5, 0.15), (0.05, 1, 0.65), (0.15, 0.3, 1)], F
)
_ON_WALLS = np.array([_WHITE, _WHITE, _WHITE, _HALOGEN, _HALOGEN, _HALOGEN, _SODIUM, _TAIL, _GREEN, _BLUE])
_SIDE_ON = 2.1
"""A vehicle that is this many times as wide as high shows only one lamp."""
_NEXT_LANES_M = 5.5
"""Vehicles within this far to the side drive the same way as the camera."""
_POST_M = 8
_SPACING_M = 28
_POSTS = 5

# A lamp is a row of x, y, radius, the y of the ground below it, its distance in metres, and its linear RGB.


def vehicle_lamps(stage: Stage, share: float) -> Plane:
    """A pair of head or tail lamps on a share of the labelled vehicles. There are none without labels."""
    vehicles = [one for one in stage.scene.layout.objects if one.label.kind.shape == "vehicle"]
    [rng], lamps = stage.rng.spawn(1), []  # of their own, so that one more vehicle changes no other draw
    # A vehicle cannot be recognised from frame to frame, so in a video all of them get the same lamps.
    drawn = rng.random((1, 5)).repeat(len(vehicles), axis=0) if stage.scene.moment else rng.random((len(vehicles), 5))
    for one, (lit, *draws) in zip(vehicles, drawn.tolist(), strict=True):
        x0, y0, x1, y1 = one.label[:4]
        # Those in the lane ahead are being driven. Many at the sides are parked.
        is_ahead = abs((x0 + x1) / 2 - stage.vanishing_x) < 1.5 * (y1 - y0)
        if lit < share * (1 + is_ahead) and one.outline.distinctness > DISTINCT:
            lamps += _pair(stage, one, *draws)
    rows = np.array(lamps, F).reshape(-1, 8)
    return np.asarray(rows[~stage.is_hidden(rows[:, 0], rows[:, 1], 0.7 * rows[:, 4])])


def _pair(
    stage: Stage, vehicle: PlacedObject, facing: float, size: float, power: float, colour: float
) -> list[tuple[float, ...]]:
    x0, y0, x1, y1 = vehicle.label[:4]
    width, height = x1 - x0, y1 - y0
    # Of a vehicle that is seen at an angle, the end that shows is the one farther from the vanishing point.
    face, is_left = min(width, 1.3 * height), x0 + x1 < 2 * stage.vanishing_x
    left = x0 if is_left else x1 - face
    places = _red_lamps(stage, (left, y0 + 0.25 * height, left + face, y0 + 0.7 * height))
    is_across = abs((x0 + x1) / 2 - stage.vanishing_x) * vehicle.distance_m / stage.focal > _NEXT_LANES_M
    is_head = not places and is_across and facing < (0.7 if is_left else 0.15)
    if not places:
        is_cut = x0 < 0.002 or x1 > stage.grid.width - 0.002  # what shows of it is then its side
        if is_cut or width > _SIDE_ON * height or face < 0.6 * height:
            return []
        places = [(left + face * side, y1 - height * (0.42 if is_head else 0.54)) for side in (0.15, 0.85)]
    radius = min(min(face, height) * (0.035 + 0.03 * size) + 0.0006, 0.004 + 0.004 * size)
    rgb = ((5 * (_WHITE if colour < 0.6 else _HALOGEN)) if is_head else 3 * _TAIL) * (0.3 + 2.5 * power * power)
    lamps = [(x, y, radius, y1, vehicle.distance_m, *rgb) for x, y in places]
    if not is_head:  # the number plate is lit too
        plate = left + face / 2, y1 - 0.42 * height, 0.8 * radius, y1, vehicle.distance_m
        lamps.append((*plate, *(_HALOGEN * (0.4 * colour))))
    return lamps


def _red_lamps(stage: Stage, window: tuple[float, float, float, float]) -> list[tuple[float, float]]:
    """Where the picture itself shows a red spot in both halves of the window. A red car is red all over."""
    red, green, blue = cell_colours(stage.image, window, 6, 16)
    redness = red - np.maximum(green, blue)
    redness -= redness.mean(dtype=np.float64)
    x0, y0, x1, y1 = window
    places = []
    for start in (0, 10):
        row, column = divmod(int(redness[:, start : start + 6].argmax()), 6)
        if redness[row, start + column] > 14:
            places.append((x0 + (x1 - x0) * (start + column + 0.5) / 16, y0 + (y1 - y0) * (row + 0.5) / 6))
    return places if len(places) == 2 and abs(places[0][1] - places[1][1]) < 0.4 * (y1 - y0) else []


def street_lights(stage: Stage) -> Plane:
    """A row of lamp posts on either side of the road, of one colour, and signals over the road. Some are hidden."""
    kind, signal, *sides = stage.rng.random(6).tolist()
    distance = np.concatenate([13 + _SPACING_M * (phase + np.arange(_POSTS)) for phase in sides[:2]])
    sideways = np.repeat([-4 - 6 * sides[2], 3 + 4 * sides[3]], _POSTS) + stage.rng.uniform(-0.7, 0.7, 2 * _POSTS)
    rgb = np.outer(
        stage.rng.uniform(1.5, 7, 2 * _POSTS), _WHITE if kind < 0.5 else _HALOGEN if kind < 0.75 else _SODIUM
    )
    crossing = stage.rng.uniform(25, 60)
    distance, sideways = np.append(distance, [crossing, crossing, 2 * crossing]), np.append(sideways, [-2.5, 2.5, 1])
    height, size = np.repeat([_POST_M, 5], [2 * _POSTS, 3]), np.repeat([0.16, 0.1], [2 * _POSTS, 3])
    rgb = np.vstack([rgb, [(3 * _GREEN if signal < 0.45 else 4 * _TAIL) * (signal < 0.7)] * 3])
    scale = stage.focal / distance
    x, ground = stage.vanishing_x + sideways * scale, stage.horizon + stage.camera_height_m * scale
    return np.column_stack([x, ground - height * scale, size * scale + 0.0008, ground, distance, rgb]).astype(F)


def wall_lights(stage: Stage, count: int) -> Plane:
    """Windows, signs and far lamps, on what stands beside the street. They crowd towards its far end."""
    across, side, high, size, power, colour = stage.rng.random((count, 6), F).T
    reach = across * np.sqrt(across)
    x = np.where(
        side < 0.5, stage.vanishing_x * (1 - reach), stage.vanishing_x + (stage.grid.width - stage.vanishing_x) * reach
    )
    y = max(stage.horizon, 0.1) + 0.005 - high * high * (0.04 + 0.3 * reach)
    distance = 1 / stage.at(stage.scene.inverse_depth, x, y)
    rgb = _ON_WALLS[(colour * len(_ON_WALLS)).astype(np.intp)] * (0.15 + 4 * power * power * power)[:, None]
    ground = stage.horizon + stage.camera_height_m * stage.focal / distance
    lamps = np.column_stack([x, y, 0.0008 + 0.002 * size * size, ground, distance, rgb])
    is_on_wall = stage.at(stage.scene.sky, x, y) + stage.at(stage.scene.ground, x, y) < 128
    for one in stage.scene.layout.objects:
        x0, y0, x1, y1 = one.label[:4]
        is_on_wall &= (x < x0) | (x > x1) | (y < y0) | (y > y1)
    return np.asarray(lamps[is_on_wall], F)


def shine(stage: Stage, lamps: Plane, *, power: float, halo: float, extinction: float = 0) -> None:
    """`halo` is the share of the light that spreads wide. A wet road mirrors the lamps in long streaks."""
    if not len(lamps):
        return
    lighting, (x, y, radius, ground, distance) = stage.lighting, lamps[:, :5].T
    rgb = lamps[:, 5:] * (power * np.exp(-extinction * distance, dtype=np.float64))[:, None].astype(F)
    stage.lights.append(np.column_stack([x, y, 1.2 * radius, radius, rgb]))
    lighting.glow = lighting.glow + stage.spots(np.column_stack([x, y, 10 * radius, 10 * radius, rgb * F(halo / 60)]))
    if lighting.wet is not None:
        length = np.minimum(1.1 * (ground - y) + 2 * radius, 0.05)
        streaks = stage.spots(np.column_stack([x, ground + length, 1.5 * radius, length, rgb * F(0.35)]))
        lighting.mirror = lighting.mirror + streaks * lighting.wet


def shine_on_bonnet(stage: Stage, lamps: Plane, power: float) -> None:
    """Its curved paint shows the lamps small and flat, close under its edge."""
    x, y, radius = lamps[:, :3].T
    edge = stage.at(stage.scene.layout.bonnet[None], x, 0 * y)
    lights = np.column_stack(
        [x, edge + 0.006 + 0.2 * np.abs(stage.horizon - y), 1.6 * radius, 0.5 * radius, lamps[:, 5:] * power]
    )
    stage.lights.append(lights[edge < stage.grid.height - 0.01].astype(F))


def rays(stage: Stage, lamps: Plane) -> Plane:
    """Rows for `add_particles`: the wipers' fine scratches in the glass draw a ray through each bright lamp."""
    x, y, radius = lamps[:, :3].T
    slope = stage.rng.uniform(-0.4, 0.4) - 1.2 * (x - stage.grid.width / 2)
    # Three on top of each other fade towards the ends.
    rows = [np.column_stack([x, y, 0.7 * radius, length * radius, slope, 0 * x + 0.04]) for length in (6, 11, 18)]
    return np.concatenate(rows, dtype=F)
