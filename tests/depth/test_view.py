import numpy as np
import pytest

from weathersyn import WeathersynError
from weathersyn.depth import Geometry, View
from weathersyn.depth.model import view_from_relative


def test_holes_take_the_nearest_distance_and_sky_stays_far():
    depth = np.repeat([[np.inf] * 8, [10] * 4 + [40] * 4], 8, axis=0)
    holed = depth.copy()
    holed[12, 1], holed[13, 6], holed[14, 2], holed[1, 1] = 0, np.nan, -1, 0
    assert View.from_map(holed).measured == pytest.approx(1 / depth, abs=2e-5)


def test_a_sparse_map_is_not_thinned_by_its_holes_when_shrunk():
    lidar = np.zeros((500, 1500), np.uint16)
    lidar[200::7, ::5] = 25
    measured = View.from_map(lidar).measured
    assert measured.shape == (160, 480)
    assert np.allclose(measured, 1 / 25)


@pytest.mark.parametrize(
    "depth", [np.ones(5), np.ones((4, 4, 3)), np.ones((0, 4)), np.ones((4, 4), bool), np.zeros((4, 4)), [[np.nan]], "a"]
)
def test_what_is_no_map_is_refused(depth):
    with pytest.raises(WeathersynError, match=r"^depth: "):
        View.from_map(depth)


@pytest.mark.parametrize("horizon", [0.45, -0.3])
def test_relative_depth_gets_its_metres_from_the_ground(horizon):
    geometry = Geometry(horizon=horizon, camera_height_m=2)
    below = (np.arange(120)[:, None] + 0.5 - horizon * 120) / 200 + np.zeros(200)
    inverse_depth = (below / (geometry.focal * 2)).clip(min=0)
    inverse_depth[40:100, 50:120] = inverse_depth[100, 0]  # a van
    view = view_from_relative((37 * inverse_depth + 5).astype(np.float32), geometry)
    assert np.allclose(view.measured, inverse_depth, rtol=0.03, atol=1e-4)  # the farthest 1% counts as one distance


def test_relative_depth_that_tells_nothing_gives_the_ground_plane():
    assert view_from_relative(np.zeros((20, 30), np.float32), Geometry()).measured is None
