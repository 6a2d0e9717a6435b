import numpy as np
import pytest

from weathersyn import WeathersynError
from weathersyn.depth import View
from weathersyn.depth.scene import find_scene


def test_holes_take_the_distance_around_them_and_sky_stays_far():
    depth = np.repeat([[np.inf] * 80, [10] * 40 + [40] * 40], 40, axis=0)
    holed = depth.copy()
    holed[60, 10], holed[70, 60], holed[65, 20], holed[10, 10] = 0, np.nan, -1, 0
    found = find_scene(np.zeros((80, 80, 3), np.uint8), View.from_map(holed)).inverse_depth
    assert found == pytest.approx(1 / depth, rel=0.05, abs=2e-4)


def test_a_sparse_map_is_not_thinned_by_its_holes_when_shrunk():
    lidar = np.zeros((500, 1500), np.uint16)
    lidar[200::7, ::5] = 25
    measured = View.from_map(lidar).measured
    assert measured.shape == (160, 480)
    assert np.allclose(measured[~np.isnan(measured)], 1 / 25)


@pytest.mark.parametrize(
    "depth", [np.ones(5), np.ones((4, 4, 3)), np.ones((0, 4)), np.ones((4, 4), bool), np.zeros((4, 4)), [[np.nan]], "a"]
)
def test_what_is_no_map_is_refused(depth):
    with pytest.raises(WeathersynError, match=r"^depth: "):
        View.from_map(depth)
