import numpy as np
import pytest

from weathersyn.demonstration.scenes import draw_scene
from weathersyn.depth import Geometry
from weathersyn.depth.labels import fit_geometry, typical_geometry, view_from_labels
from weathersyn.effects import DepthFog

WIDTH, HEIGHT = 320, 192
CAR = ("car", 280, 175, 360, 235)


@pytest.fixture(scope="module")
def scenes():
    return [draw_scene(seed, WIDTH, HEIGHT) for seed in range(12)]


def boxes(scene):
    return [(one.label, one.x0, one.y0, one.x1, one.y1) for one in scene.objects]


def true_horizon(scene):
    """Where the nearness of the road, which is the farthest thing in the lowest rows, would reach zero."""
    rows = np.arange(HEIGHT - 12, HEIGHT)
    slope, offset = np.polyfit(rows + 0.5, 1 / scene.depth_m[rows].max(axis=1), 1)
    return -offset / slope / HEIGHT


def test_the_boxes_give_the_horizon_of_the_true_depth(scenes):
    truth = np.array([true_horizon(scene) for scene in scenes])
    fitted = [fit_geometry(boxes(scene), WIDTH, HEIGHT, Geometry()).horizon for scene in scenes]
    assert np.median(abs(fitted - truth)) < 0.025 < np.median(abs(Geometry().horizon - truth))
    typical = typical_geometry([(boxes(scene), WIDTH, HEIGHT) for scene in scenes], Geometry())
    assert typical.horizon == pytest.approx(np.median(truth), abs=0.03)
    assert 1.3 <= typical.camera_height_m <= 1.9


def test_objects_stand_at_their_true_distance(scenes):
    ratios = []
    for scene in scenes:
        view = view_from_labels(boxes(scene), WIDTH, HEIGHT, Geometry(fov_deg=66), seed=0)
        ratios += [thing.distance_m / one.distance_m for thing, one in zip(view.objects, scene.objects, strict=False)]
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    assert np.percentile(np.abs(np.log(ratios)), 90) < np.log(1.4)


def test_boxes_of_no_known_height_tell_no_geometry():
    assert fit_geometry([("traffic light", 10, 10, 20, 40), ("dog", 5, 60, 30, 80)], 100, 100, Geometry()) is None


@pytest.mark.parametrize("box", [CAR, ("person", 300, 140, 330, 230), ("car", 300, 165, 324, 185)])
def test_fog_on_flat_grey_has_no_edge_at_a_box(box):
    view = view_from_labels([box], 640, 360, Geometry(), seed=0)
    fog = DepthFog(visibility_m=80, airlight=0.8, unevenness=0)
    grey = fog(np.full((360, 640, 3), 60, np.uint8), seed=0, depth=view).mean(axis=2)
    _, x0, y0, x1, y1 = box
    assert grey[(y0 + y1) // 2, x0 + 5] < grey[0].max() - 10  # it is nearer than the backdrop, so an edge could show
    inside = grey[y0:y1, x0 + 2], grey[y0:y1, x1 - 3], grey[y0 + 2, x0:x1]
    outside = grey[y0:y1, x0 - 3], grey[y0:y1, x1 + 2], grey[y0 - 3, x0:x1]
    assert max(abs(a - b).mean() for a, b in zip(inside, outside, strict=True)) < 1.5


def test_a_nearer_patch_is_more_often_a_decoy_than_an_object():
    columns, row = np.linspace(0, 1, 641, dtype=np.float32), np.float32([CAR[2] / 640])
    shares = []
    for seed in range(20):
        view = view_from_labels([CAR], 640, 360, Geometry(), seed)
        inverse_depth = view.inverse_depth(columns, row, view.geometry.horizon * 360 / 640)[0]
        shares.append((CAR[3] - CAR[1]) / (inverse_depth > 0.999 * inverse_depth[320]).sum())
    assert np.mean(shares) < 0.5
    assert len(set(shares)) > 10  # and they move with the seed
