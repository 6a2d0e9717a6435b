"""Street scenes with exact boxes and depth, drawn from a seed, so that the demo needs no download."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.demonstration import street as test_set
from weathersyn.demonstration.canvas import SCENERY, Box, Canvas, Floats, PinholeCamera
from weathersyn.demonstration.road_users import Car, Pedestrian
from weathersyn.demonstration.street import LANE_M, Street

_RoadUser = Pedestrian | Car

_MOST_HIDDEN = 0.25
"""The share of an object's box that the frame's edge and other objects may take between them."""

_TREE_STRIP_M = 0.8
"""The band of pavement beside the kerb, where trees and lamps stand and nobody walks."""


@dataclass(frozen=True)
class SceneObject:
    """A box tight on the visible pixels (`x1` and `y1` exclusive), and the depth of the object's near end."""

    label: str
    x0: int
    y0: int
    x1: int
    y1: int
    distance_m: float


@dataclass(frozen=True)
class StreetScene:
    image: Pixels
    """RGB."""
    depth_m: NDArray[np.float32]
    """Along the optical axis, at each pixel's centre. The sky is infinitely far."""
    objects: list[SceneObject]


def draw_scene(seed: int, width: int = 640, height: int = 384) -> StreetScene:
    """A street through a pinhole camera, with at least one pedestrian. The same arguments give the same scene."""
    rng = np.random.default_rng(seed)
    street = Street(
        lanes=int(rng.choice([2, 2, 3, 3, 4])),
        pavement_m=rng.uniform(2.6, 4.2),
        crossing_m=rng.uniform(5, 22),
        sun=rng.choice([-1, 1]) * rng.uniform(0.2, 0.6),
    )
    camera = _place_camera(street, width, height, rng)
    users = _place_road_users(street, camera, rng)
    trees, lamps = _place_trees_and_lamps(street, camera, users, rng)
    buildings = test_set.plan_buildings(rng)

    sky, haze, light = test_set.draw_sky(camera, rng)
    canvas = Canvas(camera, sky, light)
    test_set.draw_ground(canvas, street, rng)
    shadows = [test_set.building_shadow(street, building) for building in buildings]
    shadows += [test_set.round_shadow(x + 3 * street.sun, z, 1.4, 1.1) for x, z in trees]
    canvas.shade_ground(shadows + [user.shadow(street.sun) for user in users], rng.uniform(0.24, 0.4))
    test_set.draw_skyline(canvas, rng)
    for building in buildings:
        test_set.draw_building(canvas, street, building, rng)

    leaves = test_set.pick_leaves(rng)
    standing: list[tuple[float, float, int, Callable[[], None]]] = [
        *((x, z, SCENERY, partial(test_set.draw_tree, canvas, x, z, leaves, street.sun, rng)) for x, z in trees),
        *((x, z, SCENERY, partial(test_set.draw_lamp, canvas, x, z)) for x, z in lamps),
        *((user.x_m, user.z_m, owner, partial(user.draw, canvas, rng)) for owner, user in enumerate(users)),
    ]
    for _, _, owner, draw in sorted(standing, key=lambda item: _painting_order(street, camera, *item[:2])):
        canvas.owner = owner
        draw()

    image, depth_m, owners = canvas.develop()
    return StreetScene(_photograph(image, depth_m, haze, rng), depth_m, _label(users, owners))


def _lane_middle(street: Street, lane: int) -> float:
    return (lane + 0.5) * LANE_M - street.kerb_m


def _place_camera(street: Street, width: int, height: int, rng: Generator) -> PinholeCamera:
    return PinholeCamera(
        width,
        height,
        focal_px=min(height, 0.6 * width) * rng.uniform(1.1, 1.45),
        centre_x=width * rng.uniform(0.3, 0.7),
        horizon_y=height * rng.uniform(0.44, 0.6),
        x_m=_lane_middle(street, int(rng.integers(street.lanes // 2, street.lanes))) + rng.uniform(-0.6, 0.6),
        height_m=rng.uniform(1.3, 1.9),
    )


def _painting_order(street: Street, camera: PinholeCamera, x: float, z: float) -> tuple[float, float]:
    """Everything keeps to one strip along the road, and a strip cannot hide one that is closer to the camera's.

    Depth alone would not do: someone beside a car is farther than its near end, yet hides its flank.
    """
    kerbs = np.array([-1, 1]) * (street.kerb_m + _TREE_STRIP_M)
    edges = np.sort([*kerbs, *(np.arange(street.lanes + 1) * LANE_M - street.kerb_m)])
    strip, camera_strip = np.searchsorted(edges, [x, camera.x_m])
    return -abs(strip - camera_strip), -z


def _place_road_users(street: Street, camera: PinholeCamera, rng: Generator) -> list[_RoadUser]:
    def in_a_lane(play_m: float) -> float:
        return _lane_middle(street, int(rng.integers(street.lanes))) + rng.uniform(-play_m, play_m)

    def pedestrian() -> Pedestrian:
        on_pavement = rng.choice([-1, 1]) * rng.uniform(street.kerb_m + _TREE_STRIP_M + 0.4, street.wall_m - 0.45)
        x = on_pavement if rng.random() < 0.6 else in_a_lane(1.2)
        return Pedestrian(x, rng.uniform(4.5, 12.5), rng.uniform(1.55, 1.9))

    def car() -> Car:
        x = in_a_lane(0.4)
        return Car(x, rng.uniform(5.5, 19), rng.uniform(1.4, 1.7), rng.uniform(3.9, 4.7), oncoming=x < -1)

    users: list[_RoadUser] = []
    wanted: list[Callable[[], _RoadUser]] = [pedestrian]
    wanted += [car] * int(rng.integers(1, 4)) + [pedestrian] * int(rng.integers(0, 5))
    for propose in wanted:
        for _ in range(20):
            candidate = propose()
            if not any(_collide(candidate, user) for user in users) and _all_show([*users, candidate], camera):
                users.append(candidate)
                break
        if not users:  # straight ahead is in view whatever the shape of the frame
            users.append(Pedestrian(camera.x_m, 9.0, 1.75))
    return users


def _collide(one: _RoadUser, other: _RoadUser) -> bool:
    side_by_side = abs(one.x_m - other.x_m) > (one.width_m + other.width_m) / 2
    return not side_by_side and one.z_m < other.z_m + other.length_m + 1 and other.z_m < one.z_m + one.length_m + 1


def _bounds(camera: PinholeCamera, x: float, near: float, width: float, height: float, length: float = 0) -> Box:
    corners = [(x - width / 2, 0, near), (x + width / 2, height, near)]
    pixels = camera.project(corners + [(across, up, near + length) for across, up, _ in corners])
    (x0, y0), (x1, y1) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
    return x0, y0, x1, y1


def _user_bounds(camera: PinholeCamera, user: _RoadUser) -> Box:
    return _bounds(camera, user.x_m, user.z_m, user.width_m, user.height_m, user.length_m)


def _share_covered(box: Box, cover: Box) -> float:
    across, down = (max(0, min(box[axis + 2], cover[axis + 2]) - max(box[axis], cover[axis])) for axis in (0, 1))
    return across * down / ((box[2] - box[0]) * (box[3] - box[1]))


def _all_show(users: list[_RoadUser], camera: PinholeCamera) -> bool:
    boxes = [_user_bounds(camera, user) for user in users]
    for user, box in zip(users, boxes, strict=True):
        hidden = 1 - _share_covered(box, (0, 0, camera.width, camera.height))
        for other, cover in zip(users, boxes, strict=True):
            if other is not user and other.z_m < user.z_m + user.length_m:
                hidden += _share_covered(box, cover)
        if hidden > _MOST_HIDDEN:
            return False
    return True


def _place_trees_and_lamps(
    street: Street, camera: PinholeCamera, users: list[_RoadUser], rng: Generator
) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """The (x, z) of each, along both kerbs, without those whose trunk would stand in front of somebody."""
    trees: list[tuple[float, float]] = []
    lamps: list[tuple[float, float]] = []
    boxes = [(user.z_m, _user_bounds(camera, user)) for user in users]
    for side in (-1, 1):
        x, tree_share = side * (street.kerb_m + 0.55), rng.uniform(0.2, 0.9)
        for z in np.arange(rng.uniform(6, 12), 62, rng.uniform(7, 11)).tolist():
            trunk = _bounds(camera, x, z, 0.26, 3)
            if not any(z < distance and _share_covered(box, trunk) > 0.05 for distance, box in boxes):
                (trees if rng.random() < tree_share else lamps).append((x, z))
    return trees, lamps


def _photograph(image: Pixels, depth_m: NDArray[np.float32], haze: Floats, rng: Generator) -> Pixels:
    """Add a clear day's haze and a sensor's grain, without which the flat colours look like a diagram."""
    veil = np.where(np.isinf(depth_m), 0, 1 - np.exp(depth_m / -480))
    hazy = cv2.blendLinear(image, np.tile(haze.astype(np.uint8), (*veil.shape, 1)), 1 - veil, veil)
    grain = cv2.cvtColor(rng.integers(7, size=veil.shape, dtype=np.uint8), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.addWeighted(hazy, 1, grain, 1, -3), np.uint8)


def _label(users: list[_RoadUser], owners: NDArray[np.int8]) -> list[SceneObject]:
    objects = []
    for owner, user in enumerate(users):
        x, y, width, height = cv2.boundingRect((owners == owner).view(np.uint8))
        if width:  # in a frame of a few pixels, an object can fall between their centres
            objects.append(SceneObject(user.label, x, y, x + width, y + height, user.z_m))
    return objects
