from itertools import combinations

import cv2
import numpy as np
import pytest

from weathersyn.demonstration.canvas import Canvas, PinholeCamera, points, rectangles
from weathersyn.demonstration.scenes import draw_scene


@pytest.fixture(scope="module")
def scenes():
    return [draw_scene(seed) for seed in range(40)]


def depths_in_box(scene, thing):
    return scene.depth_m[thing.y0 : thing.y1, thing.x0 : thing.x1]


def test_a_seed_fixes_the_scene(scenes):
    again = draw_scene(3)
    assert np.array_equal(again.image, scenes[3].image)
    assert np.array_equal(again.depth_m, scenes[3].depth_m)
    assert again.objects == scenes[3].objects


@pytest.mark.parametrize(("width", "height"), [(640, 384), (1280, 720), (161, 97), (200, 400), (900, 120)])
def test_any_frame_holds_a_pedestrian(width, height):
    for seed in range(3):
        scene = draw_scene(seed, width, height)
        assert (scene.image.shape, scene.image.dtype) == ((height, width, 3), np.uint8)
        assert (scene.depth_m.shape, scene.depth_m.dtype) == ((height, width), np.float32)
        assert scene.depth_m.min() > 0
        assert "pedestrian" in {thing.label for thing in scene.objects}
        assert all(0 <= thing.x0 < thing.x1 <= width and 0 <= thing.y0 < thing.y1 <= height for thing in scene.objects)


def test_most_objects_are_large_and_both_classes_are_common(scenes):
    things = [thing for scene in scenes for thing in scene.objects]
    assert 0.25 < np.mean([thing.label == "car" for thing in things]) < 0.6
    assert np.percentile([thing.y1 - thing.y0 for thing in things], 10) > 36


def test_a_pedestrians_box_is_tight_on_the_pixels_at_their_distance(scenes):
    for scene in scenes:
        for thing in (thing for thing in scene.objects if thing.label == "pedestrian"):
            own = np.uint8(scene.depth_m == np.float32(thing.distance_m))
            # A wall passes through the same depth somewhere, so look no further than just around the box.
            around = cv2.rectangle(0 * own, (thing.x0 - 8, thing.y0 - 8), (thing.x1 + 8, thing.y1 + 8), 1, cv2.FILLED)
            x, y, width, height = cv2.boundingRect(own & around)
            assert (x, y, x + width, y + height) == (thing.x0, thing.y0, thing.x1, thing.y1)


def test_no_object_is_nearly_hidden(scenes):
    for scene in scenes:
        for thing in scene.objects:
            behind = depths_in_box(scene, thing) - thing.distance_m
            own = np.mean((behind > -0.01) & (behind < (4.7 if thing.label == "car" else 0.01)))
            assert own > (0.5 if thing.label == "car" else 0.25)


def test_the_sky_is_infinitely_far_and_the_ground_is_a_plane(scenes):
    for scene in scenes:
        assert 0.005 < np.isinf(scene.depth_m).mean() < 0.5
        assert np.isfinite(scene.depth_m[240:]).all()
        ground = np.median(1 / scene.depth_m[-20:], axis=1)
        assert np.diff(ground) == pytest.approx(np.diff(ground).mean(), rel=1e-3)


def test_thumbnails_differ(scenes):
    thumbnails = [cv2.resize(scene.image, (16, 16), interpolation=cv2.INTER_AREA) for scene in scenes]
    assert min(cv2.absdiff(one, other).mean() for one, other in combinations(thumbnails, 2)) > 8


def test_the_canvas_is_a_pinhole_camera():
    camera = PinholeCamera(200, 100, focal_px=100, centre_x=100, horizon_y=50, x_m=0, height_m=1.5)
    canvas = Canvas(camera, sky=np.zeros((1, 1, 3), np.uint8), light=np.ones(3))
    along, up = rectangles(5, 20, 0, 3)
    canvas.solid(points(4, up, along), (90, 90, 90))
    canvas.owner = 0
    canvas.solid(points(*rectangles(-1, 1, 0, 2), 10), (255, 255, 255))
    _, depth_m, owners = canvas.develop()

    assert cv2.boundingRect(np.uint8(owners == 0)) == (90, 45, 20, 20)
    assert depth_m[50, 100] == pytest.approx(10)
    assert depth_m[50, 125:175] == pytest.approx(4 * 100 / (np.arange(125, 175) + 0.5 - 100), rel=1e-4)
    assert depth_m[0, 0] == np.inf
