"""The scene that is found in a picture, against the true depth of drawn streets and the true masks of real ones."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from weathersyn.demonstration.scenes import draw_scene
from weathersyn.depth import Geometry, View
from weathersyn.depth.objects import LabelledObject, kind_of
from weathersyn.depth.scene import find_scene
from weathersyn.effects import Compose, DepthFog, Night, Snowfall

WIDTH, HEIGHT = 320, 192


@pytest.fixture(scope="module")
def streets():
    return [draw_scene(seed, WIDTH, HEIGHT) for seed in range(12)]


def view_of(boxes, side, **geometry):
    objects = (LabelledObject(*(corner / side for corner in corners), kind_of(name)) for name, *corners in boxes)
    return View(Geometry(**geometry), tuple(objects))


def labelled(street):
    boxes = [(one.label, one.x0, one.y0, one.x1, one.y1) for one in street.objects]
    return find_scene(street.image, view_of(boxes, WIDTH, fov_deg=66))


def true_horizon(street):
    """Where the nearness of the road, which is the farthest thing in the lowest rows, would reach zero."""
    rows = np.arange(HEIGHT - 12, HEIGHT)
    slope, offset = np.polyfit(rows + 0.5, 1 / street.depth_m[rows].max(axis=1), 1)
    return -offset / slope / WIDTH


def road(bonnet=False):
    """A sky, a row of houses, and a road whose lines meet at (320, 170)."""
    image = np.full((360, 640, 3), 105, np.uint8)
    image[:170], image[110:176] = (130, 175, 240), (120, 80, 60)
    image[110:176, ::16] = 30
    for x in -500, -100, 200, 440, 740, 1140:
        cv2.line(image, (round(320 + (x - 320) * 0.05), 180), (x, 360), (220, 220, 220), 3, cv2.LINE_AA)
    if bonnet:
        cv2.ellipse(image, (320, 400), (560, 100), 0, 0, 360, (20, 20, 25), -1)
    return image


def test_real_photos_meet_every_goal(real_data):
    check = subprocess.run([sys.executable, real_data.with_name("scene_check.py")], capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr


@pytest.mark.parametrize("find", [labelled, lambda street: find_scene(street.image)], ids=["boxes", "lines"])
def test_the_horizon_is_that_of_the_true_depth(streets, find):
    errors = [find(street).layout.perspective.horizon - true_horizon(street) for street in streets]
    assert np.median(np.abs(errors)) < 0.015


def test_objects_stand_at_their_true_distance(streets):
    ratios = []
    for street in streets:
        scene = labelled(street)
        for one in street.objects:
            own = np.isclose(street.depth_m, one.distance_m, rtol=0.1)[one.y0 : one.y1, one.x0 : one.x1]
            if own.any():
                ratios.append(np.median(scene.inverse_depth[one.y0 : one.y1, one.x0 : one.x1][own]) * one.distance_m)
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    assert np.percentile(np.abs(np.log(ratios)), 85) < np.log(1.5)


def test_sky_walls_and_ground_end_at_the_pictures_edges():
    scene = find_scene(road())
    assert scene.sky[:108].min() > 240 > 15 > scene.sky[112:].max()
    assert np.percentile(scene.ground[184:], 2) > 240 > 15 > scene.ground[:168].max()
    assert 1 / scene.inverse_depth[300, 320] == pytest.approx(0.866 * 640 * 1.5 / 130, rel=0.1)
    assert 1 / scene.inverse_depth[140, 320] > 50


def test_the_bonnet_gets_no_fog_and_no_snow():
    image = road(bonnet=True)
    for effect in DepthFog(visibility_m=30, airlight=0.7), Snowfall(rate_mm_h=5, cover=1, overcast=0):
        weathered = effect(image, 1).astype(int)
        assert np.abs(weathered - image)[320:, 200:440].mean() < 20 < np.abs(weathered - image)[250:285].mean()
    assert find_scene(road()).layout.bonnet.min() == 360 / 640


def test_an_object_takes_its_outline_from_its_colour():
    image, own = road(), np.zeros((360, 640), np.uint8)
    cv2.polylines(own, [np.array([(395, 330), (420, 230), (445, 330)])], False, 1, 12)  # two legs
    cv2.line(own, (420, 150), (420, 230), 1, 26)
    image[own > 0] = 20, 40, 110
    x, y, width, height = cv2.boundingRect(own)
    scene = find_scene(image, view_of([("person", x, y, x + width, y + height)], 640))
    assert (scene.ground[own > 0] > 128).mean() < 0.02
    assert scene.ground[315, 420] > 200  # between the feet
    assert 1 / scene.inverse_depth[[160, 320], [420, 443]] == pytest.approx(0.866 * 640 * 1.7 / height, rel=0.25)


@pytest.mark.parametrize("box", [("car", 345, 200, 400, 245), ("person", 305, 200, 335, 290)])
@pytest.mark.parametrize("effect", [DepthFog(visibility_m=40), Snowfall(rate_mm_h=0.001, cover=1)], ids=["fog", "snow"])
def test_a_box_with_nothing_in_it_leaves_no_outline(box, effect):
    image = np.random.default_rng(0).normal(105, 2, (360, 640, 3)).astype(np.uint8)
    weathered = cv2.blur(effect(image, 0, depth=view_of([box], 640, horizon=0.45)).mean(axis=2), (9, 9))
    _, x0, y0, x1, y1 = box
    middle = weathered[(y0 + y1) // 2]
    assert max(abs(middle[(x0 + x1) // 2] - middle[side]) for side in (x0 - 6, x1 + 6)) < 4


def test_no_object_is_farther_than_what_is_behind_it():
    image = road()
    image[165:177, 40:56] = 15
    scene = find_scene(image, view_of([("car", 40, 165, 56, 177)], 640))
    assert scene.inverse_depth[171, 48] >= 0.98 * scene.inverse_depth[160, 48]
    assert 1 / scene.inverse_depth[171, 48] > 50


def test_a_sky_that_darkens_to_one_side_has_no_seam():
    image = road()
    image[:110] = np.linspace(230, 110, 640)[:, None]
    assert find_scene(image).sky[:100].min() > 240


def test_where_nothing_is_sure_the_distance_is_even():
    noise = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8), (0, 0), 2)
    for image in np.full((200, 300, 3), 230, np.uint8), noise:
        scene = find_scene(image)
        assert scene.inverse_depth.max() < 1.6 * scene.inverse_depth.min()
        assert max(scene.sky.mean(), scene.ground.mean()) < 10


def test_an_aerial_image_is_all_ground_at_one_distance():
    scene = find_scene(road(), View(Geometry(altitude_m=120)))
    assert 1 / scene.inverse_depth == pytest.approx(120, rel=0.001)
    assert (scene.sky.max(), scene.ground.min()) == (0, 255)


def test_later_steps_get_the_scene_of_the_clear_image():
    fog, image = DepthFog(visibility_m=300, airlight=0.5, warmth=0, unevenness=0), road()
    after_night = Compose([Night(intensity=0.9), fog])(image, 1)
    assert np.abs(after_night[:100].astype(int) - fog(image, 1)[:100]).max() <= 1


def true_road():
    """Metres for `road`, with its houses 40 m off."""
    metres = 0.866 * 640 * 1.5 / np.maximum(np.arange(360)[:, None] + 0.5 - 155, 1) + np.zeros(640)
    metres[:176], metres[:110] = 40, np.inf
    return metres


def lidar(metres):
    sparse = np.zeros_like(metres)
    sparse[150::6, ::5] = metres[150::6, ::5]
    sparse[150:175, 100:110] = 5  # a pole that ends at the top line
    return View.from_map(sparse)


MAPS = {
    "dense": View.from_map,
    "lidar": lidar,
    "metric model": lambda metres: View.from_map(np.minimum(metres, 80)),
    "relative": lambda metres: View.from_relative((37 / metres + 5).astype(np.float32), Geometry(horizon=155 / 360)),
}


@pytest.mark.parametrize("kind", MAPS)
def test_a_map_gives_distance_sky_and_ground(kind):
    scene = find_scene(road(), MAPS[kind](true_road()))
    assert np.percentile(np.abs(np.log(scene.inverse_depth[120:, 200:] * true_road()[120:, 200:])), 95) < 0.15
    assert scene.sky[:105].min() > 240 > 15 > scene.sky[115:].max()
    assert scene.ground[200:].mean() > 245 > 15 > scene.ground[:155].mean()
    assert scene.layout.perspective.horizon == pytest.approx(155 / 640, abs=0.005)


def test_a_lidars_top_line_hangs_no_curtain():
    above = find_scene(road(), lidar(true_road())).inverse_depth[115]
    assert above[105] < 1.3 * above[160]


def test_a_relative_map_that_tells_nothing_leaves_the_estimate():
    flat = find_scene(road(), View.from_relative(np.zeros((18, 32), np.float32)))
    assert np.array_equal(flat.inverse_depth, find_scene(road()).inverse_depth)
