import numpy as np
import pytest

from tests.helpers import picture
from weathersyn import WeathersynError
from weathersyn.effects.contrast import THRESHOLD, ContrastMeter

BOXES = [(10, 8, 30, 56), (40, 30, 90, 60), (0, 0, 96, 64), (80, 40, 96, 64)]


def veiled(image, transmission):
    return np.rint(image * transmission + 190.0 * (1 - transmission)).astype(np.uint8)


def dark_object():
    image = np.full((200, 200, 3), 180, np.uint8)
    image[50:150, 50:150] = 30
    return image, ContrastMeter(image, [(50, 50, 150, 150)])


@pytest.mark.parametrize("transmission", [0, 0.04, 0.1, 0.37, 0.8, 1])
def test_a_uniform_veil_leaves_its_transmission(transmission):
    clear = picture(1)
    assert ContrastMeter(clear, BOXES).contrast_left(veiled(clear, transmission)) == pytest.approx(
        transmission, abs=0.011
    )


def test_each_box_has_the_veil_of_its_own_place():
    clear = picture(2)
    weathered = np.hstack([veiled(clear, 0.2)[:, :34], veiled(clear, 0.7)[:, 34:]])
    left = ContrastMeter(clear, [(10, 8, 30, 56), (50, 30, 90, 60)]).contrast_left(weathered)
    assert left == pytest.approx([0.2, 0.7], abs=0.011)


@pytest.mark.parametrize("transmission", [0, 0.3])
@pytest.mark.parametrize("clutter", ["streaks", "noise", "lamps"])
def test_clutter_earns_no_credit(clutter, transmission):
    clear, probe = dark_object()
    weathered = veiled(clear, transmission)
    if clutter == "streaks":
        weathered[np.add.outer(np.arange(200), 3 * np.arange(200)) % 23 < 3] = 255
    elif clutter == "noise":
        weathered = (weathered + np.random.default_rng(0).normal(0, 20, clear.shape)).clip(0, 255).astype(np.uint8)
    else:
        weathered[110:130, 55:75] = weathered[110:130, 125:145] = 255
    box = np.s_[35:165, 35:165]
    assert weathered[box].std() / clear[box].std() > transmission + THRESHOLD  # the spread would be fooled
    assert probe.contrast_left(weathered) == pytest.approx([transmission], abs=0.03)


def test_contrast_is_at_most_whole_and_a_flat_box_has_none_to_lose():
    clear, _ = dark_object()
    assert ContrastMeter(veiled(clear, 0.5), [(50, 50, 150, 150)]).contrast_left(clear).tolist() == [1]
    assert ContrastMeter(clear, [(5, 5, 20, 20), (3, 3, 3.1, 3.1)]).contrast_left(veiled(clear, 0)).tolist() == [1, 1]
    assert ContrastMeter(clear, []).contrast_left(clear).tolist() == []


def test_an_image_of_another_shape_is_refused():
    clear, probe = dark_object()
    with pytest.raises(WeathersynError, match=r"\(200, 200, 3\), got uint8 \(100, 200, 3\)"):
        probe.contrast_left(clear[:100])
