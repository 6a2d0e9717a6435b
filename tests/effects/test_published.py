"""The effects against imgaug and the papers' formulas."""

from functools import partial

import cv2
import numpy as np
import pytest
from imgaug import augmenters
from scipy import stats

from tests.effects import peers
from weathersyn.effects import EFFECTS, Night, Rain, Snow

SEVERITIES = [1, 2, 3, 4, 5]


def native(name, **parameters):
    return EFFECTS[name](reference_size="native", **parameters)


def flat(height, width, level=40):
    return np.full((height, width, 3), level, np.uint8)


def texture(image, margin=0):
    """Statistics of what an effect drew on a flat image. `lean` is in degrees, positive down and to the right."""
    layer = image[margin : len(image) - margin, margin : image.shape[1] - margin, 1].astype(np.float32)
    smooth = cv2.GaussianBlur(layer, (0, 0), 1)
    across, down = cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)
    lean = np.degrees(np.arctan2(-2 * (across * down).mean(), (across**2 - down**2).mean())) / 2
    steps_across, steps_down = np.diff(layer, axis=1), np.diff(layer, axis=0)
    return {
        "brightness": layer.mean(),
        "contrast": layer.std(),
        "roughness": np.hypot(steps_across.std(), steps_down.std()),
        "roughness_down": steps_down.std(),
        "lean": lean,
    }


def textures(effect, image, seeds, margin=0):
    each = [texture(effect(image, seed), margin) for seed in range(seeds)]
    return {name: np.array([one[name] for one in each]) for name in each[0]}


def assert_alike(ours, theirs, *, levels, rel):
    assert ours["brightness"].mean() == pytest.approx(theirs["brightness"].mean(), abs=levels)
    for name in ("contrast", "roughness"):
        assert ours[name].mean() == pytest.approx(theirs[name].mean(), rel=rel), name


def assert_same_distribution(ours, theirs, *names):
    for name in names:
        assert stats.ks_2samp(ours[name], theirs[name]).pvalue > 0.005, name


def assert_same_pixels(ours, theirs):
    difference = np.abs(ours.astype(int) - theirs)
    assert difference.mean() < 0.35
    assert difference.max() <= 1


FORMULAS = [
    ("radial_fog", {}),
    ("radial_fog", {"beta": 0.02, "brightness": 1}),
    ("radial_fog", {"beta": 0.6, "brightness": 0.3}),
    *[(name, {"intensity": share}) for name in ("white_fog", "overexposure") for share in (0, 0.2, 0.5, 1)],
    *[("night", {"intensity": share, "noise_sd": 0}) for share in (0, 0.5, 1)],
]


@pytest.mark.parametrize(("name", "parameters"), FORMULAS, ids=str)
@pytest.mark.parametrize("size", [(301, 200), (1, 1), (2, 3), (9, 1), (1, 9), (2600, 30)], ids=str)
def test_formulas_agree_pixel_for_pixel(name, parameters, size, photo):
    image = cv2.resize(photo, size)
    assert_same_pixels(native(name, **parameters)(image), getattr(peers, name)(image, 0, **parameters))


@pytest.mark.parametrize("name", ["radial_fog", "white_fog", "overexposure"])
def test_formulas_agree_on_a_real_frame(name, real_data):
    frame = cv2.imread(str(real_data / "frames_1080p" / "000000.jpg"), cv2.IMREAD_COLOR_RGB)
    assert_same_pixels(native(name)(frame), peers.PEERS[name](frame, 0))


def test_rain_agrees_with_imgaug():
    ours, theirs = (textures(effect, flat(160, 240), 200) for effect in (native("rain"), peers.rain))
    assert_alike(ours, theirs, levels=3, rel=0.06)
    assert_same_distribution(ours, theirs, "brightness", "contrast", "roughness", "roughness_down", "lean")


@pytest.mark.parametrize(
    ("density", "drop_size", "angle", "speed"),
    [(0.03, 0.45, 8, 0.15), (0.14, 0.4, -14, 0.1), (0.085, 0.5, 2, 0.2), (0.085, 0.015, 8, 0.1), (0.085, 0.8, 30, 0.1)],
)
def test_one_layer_of_rain_agrees_with_imgaug(density, drop_size, angle, speed):
    def layer(image, seed):
        return augmenters.RainLayer(density, 0.95, drop_size, 0.3, -angle, speed, 0.001, seed=seed)(image=image)

    rain = native("rain", layers=1, density=density, uniformity=0.95, drop_size=drop_size, angle_deg=angle, speed=speed)
    ours, theirs = (textures(effect, flat(300, 450), 12, margin=40) for effect in (rain, layer))
    assert_alike(ours, theirs, levels=1.5, rel=0.1)
    assert ours["lean"].mean() == pytest.approx(theirs["lean"].mean(), abs=1, rel=0.06)


def test_a_streak_of_rain_is_brightest_at_its_foot():
    def skew(image):
        return stats.skew(np.diff(image[..., 0].astype(int), axis=0), axis=None)

    upright = augmenters.RainLayer(0.03, 0.95, 0.45, 0.3, 0, 0.1, 0.001, seed=0)(image=flat(200, 300))
    assert skew(upright) < -1
    assert skew(Rain(reference_size="native", layers=1, density=0.03, angle_deg=0, speed=0.1)(flat(200, 300), 0)) < -1


def test_less_uniform_rain_is_thinner_and_patchier():
    even, patchy = (native("rain", layers=1, density=0.14, uniformity=value)(flat(320, 320), 0) for value in (1, 0))
    assert patchy.mean() - 40 == pytest.approx((even.mean() - 40) / 2, rel=0.15)
    even_spread, patchy_spread = (cv2.resize(one, (8, 8), interpolation=cv2.INTER_AREA).std() for one in (even, patchy))
    assert patchy_spread > 2 * even_spread


@pytest.mark.parametrize("severity", SEVERITIES)
def test_snow_agrees_with_imgaug(severity):
    # imgaug repeats the edge row into its trails, where we draw flakes beyond the edge.
    effects = native("snow", severity=severity), partial(peers.snow, severity=severity)
    ours, theirs = (textures(effect, flat(160, 240), 60, margin=25) for effect in effects)
    assert_alike(ours, theirs, levels=1, rel=0.04)
    assert_same_distribution(ours, theirs, "lean", "roughness_down")


@pytest.mark.parametrize(("severity", "keep"), list(zip(SEVERITIES, (0.8, 0.7, 0.7, 0.65, 0.55), strict=True)))
def test_snow_whitens_by_the_formula(severity, keep, photo):
    pale = np.maximum(photo, (photo @ [0.299, 0.587, 0.114] * 1.5 + 127.5)[..., None])
    expected = (keep * photo + (1 - keep) * pale).clip(0, 255).astype(np.uint8)
    assert_same_pixels(Snow(severity=severity, threshold=2)(photo, 0), expected)


def test_snow_is_its_own_half_turn():
    snowy = native("snow")(flat(41, 63), 0)
    assert np.array_equal(snowy, snowy[::-1, ::-1])


@pytest.mark.parametrize("name", ["rain", "snow"])
@pytest.mark.parametrize("angle", [-40, 15])
def test_streaks_lean_as_asked(name, angle):
    assert texture(native(name, angle_deg=angle)(flat(300, 300), 0))["lean"] == pytest.approx(angle, abs=3)


@pytest.mark.parametrize("name", ["cloud_fog", "sandstorm"])
@pytest.mark.parametrize("severity", SEVERITIES)
def test_clouds_agree_with_imgaug(name, severity):
    effects = native(name, severity=severity), partial(getattr(peers, name), severity=severity)
    ours, theirs = (textures(effect, flat(100, 180, 200), 100) for effect in effects)
    assert_alike(ours, theirs, levels=8, rel=0.12)  # one cloud covers an image, so its brightness varies by 20 levels
    assert_same_distribution(ours, theirs, "brightness", "contrast", "roughness")


@pytest.mark.parametrize("severity", SEVERITIES)
def test_cloud_fog_follows_the_formula(severity, photo):
    image, thickness = cv2.resize(photo, (128, 128)) // 2, (1.5, 2, 2.5, 2.5, 3)[severity - 1]
    peak = image.max() / 255
    added = native("cloud_fog", severity=severity)(image, 0) * ((peak + thickness) / peak) - image
    step = (peak + thickness) / peak  # one grey level of the result
    assert np.ptp(added, axis=2).max() <= step * 1.1
    assert (added.min(), added.max()) == pytest.approx((0, 255 * thickness), abs=step * 1.1)


def test_sandstorm_tints_the_same_fog(photo):
    drawn = {"severity": 1, "thickness": 1.5, "decay": 2.0, "seed": 5}
    expected = 0.4 * native("cloud_fog").apply(photo, **drawn) + 0.6 * np.array([222, 169, 103]) + 25.5
    sandy = native("sandstorm").apply(photo, tint=0.6, brightness_shift=0.1, **drawn)
    assert_same_pixels(sandy, np.rint(expected).clip(0, 255))


@pytest.mark.parametrize("intensity", [0.1, 0.5, 1])
def test_streak_rain_agrees_with_opencv(intensity):
    effects = native("streak_rain", intensity=intensity), partial(peers.streak_rain, intensity=intensity)
    ours, theirs = (textures(effect, flat(300, 450), 12) for effect in effects)
    assert_alike(ours, theirs, levels=0.6, rel=0.03)
    assert ours["roughness_down"].mean() == pytest.approx(theirs["roughness_down"].mean(), rel=0.05)
    assert ours["lean"].mean() == pytest.approx(theirs["lean"].mean(), abs=1.5)


def test_streak_rain_without_streaks_only_darkens(photo):
    assert_same_pixels(native("streak_rain", intensity=0)(photo, 0), np.rint(0.7 * photo))


def test_night_agrees_with_numpy(photo):
    ours, theirs = native("night")(photo, 0), peers.night(photo, 0)
    assert ours.mean(axis=(0, 1)) == pytest.approx(theirs.mean(axis=(0, 1)), abs=0.2)
    assert ours.std(axis=(0, 1)) == pytest.approx(theirs.std(axis=(0, 1)), rel=0.01)


def test_night_noise_is_normal_white_and_fresh():
    night = Night(reference_size="native", intensity=0, tint=0)
    noise, other = (night(flat(400, 600, 128), seed) - 128.0 for seed in (0, 1))
    assert (noise.mean(), noise.std()) == pytest.approx((0, 10), abs=0.05)
    assert stats.kurtosis(noise, axis=None) == pytest.approx(0, abs=0.03)
    assert (np.abs(noise) > 25).mean() == pytest.approx(2 * stats.norm.sf(2.55), rel=0.1)
    rows = noise.reshape(400, -1)
    correlations = np.fft.irfft2(np.abs(np.fft.rfft2(rows)) ** 2) / rows.size / rows.var()
    assert np.abs(correlations.ravel()[1:]).max() < 0.008  # at every shift; chance alone reaches 0.006
    assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.005
