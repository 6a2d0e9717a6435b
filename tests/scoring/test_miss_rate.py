"""Cases worked by hand."""

import numpy as np
import pytest

from tests.scoring.tables import detections_of, truth_of
from weathersyn.scoring.bootstrap import resample
from weathersyn.scoring.miss_rate import PROTOCOLS, miss_rates


def rates(found, truth, images=1):
    sizes, weights = np.full((images, 2), 1000.0), resample(images, 0, 0)
    return {
        f"{name}_{subset}": rate.average[0]
        for name, protocol in PROTOCOLS.items()
        for subset, rate in miss_rates(detections_of(found), truth, sizes, protocol, weights).items()
    }


def person(x, height=100, last=False, image=0):
    return image, 0, x + 10, 10, 0.4 * height, height, last


def test_the_nine_points():
    truth = truth_of([person(0, image=image) for image in range(4)])
    # In ten frames: a hit, a false alarm (0.1 FPPI), a hit, two false alarms (0.3) and a hit.
    found = [person(x, last=score, image=image) for image, x, score in
             [(0, 0, 0.9), (5, 0, 0.8), (1, 0, 0.7), (6, 0, 0.6), (7, 0, 0.5), (2, 0, 0.4)]]  # fmt: skip
    # Four points lie below 0.1; then 0.1 and 0.178; then 0.316, 0.562 and 1.
    assert rates(found, truth, 10)["ecp_reasonable"] == pytest.approx((0.75**4 * 0.5**2 * 0.25**3) ** (1 / 9))


def test_a_perfect_detector_reaches_the_floor():
    assert rates([person(0, last=0.9)], truth_of([person(0)]))["caltech_reasonable"] == pytest.approx(1e-10)


def test_subsets_by_height_occlusion_and_truncation():
    heights, hidden = [100, 40, 55, 25, 100, 100, 100, 100], [0, 0, 0.1, 0, 0.4, 0.8, 0, 0.35]
    truth = truth_of([person(100 * i, h) for i, h in enumerate(heights)], 0, hidden, [0] * 6 + [0.4, 0])
    missed = rates([person(200, 55, 0.9), person(400, 100, 0.8)], truth)  # it finds the third and the fifth
    assert {name: missed[name] for name in missed if "caltech" not in name} == pytest.approx(
        {
            "ecp_reasonable": 3 / 4,
            "ecp_small": 1 / 2,
            "ecp_occluded": 1e-10,
            "ecp_all": 5 / 7,
            "citypersons_reasonable": 3 / 4,
            "citypersons_small": 1e-10,
            "citypersons_heavy": 2 / 3,
            "citypersons_all": 6 / 8,
        }
    )


@pytest.mark.parametrize(("is_rider", "ecp"), [(False, 0.5), (True, 0.5 ** (1 / 9))])
def test_a_region_shields_what_lies_in_it_and_a_rider_only_what_matches_it(is_rider, ecp):
    truth = truth_of([person(0), person(100), (0, 0, 300, 0, 200, 200, True)], [0, 0, is_rider])
    missed = rates([person(320, last=0.9), person(0, last=0.8)], truth)
    assert (missed["ecp_reasonable"], missed["citypersons_reasonable"]) == pytest.approx((ecp, 0.5))


@pytest.mark.parametrize(("height", "expected"), [(32, 0.5), (33, 0.5 ** (1 / 9))])
def test_short_detections_are_dropped(height, expected):
    missed = rates([person(500, height, 0.9), person(0, last=0.8)], truth_of([person(0), person(100)]))
    assert missed["ecp_reasonable"] == pytest.approx(expected)
    assert np.isnan(missed["ecp_small"])
