"""What holds for each effect in the table."""

import json
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from weathersyn.effects import EFFECTS
from weathersyn.effects.published.base import ScaledEffect
from weathersyn.effects.ranges import Within

PINNED = {
    "rain": (1, 3027677041),
    "snow": (1, 3797722835),
    "radial_fog": (1, 3641317671),
    "cloud_fog": (1, 523161032),
    "sandstorm": (1, 2669616333),
    "white_fog": (1, 1757845611),
    "streak_rain": (1, 3660038725),
    "overexposure": (1, 1712309143),
    "night": (1, 2012569758),
}
"""(version, checksum). If a change moves an effect's pixels, raise its version as you put in the new checksum."""


@pytest.fixture(scope="module", params=[name for name, kind in EFFECTS.items() if issubclass(kind, ScaledEffect)])
def kind(request):
    return EFFECTS[request.param]


def test_pixels_are_pinned_to_the_version(kind, photo):
    images = [kind(reference_size=size)(photo, 7) for size in ("native", 200)]
    assert (kind.version, zlib.crc32(np.array(images))) == PINNED[kind.name]


def test_only_textured_effects_change_with_the_seed(kind, photo):
    assert np.array_equal(kind()(photo, 1), kind()(photo, 1))
    assert np.array_equal(kind()(photo, 1), kind()(photo, 2)) != kind.textured


def test_the_record_replays_through_json(kind, photo):
    weathered, [record] = kind().render(photo, 3)
    drawn = json.loads(json.dumps(record))
    assert drawn.pop("effect") == kind.name
    assert np.array_equal(kind().apply(photo, **drawn), weathered)


def test_survives_pickling_and_dumping(kind, photo):
    effect = kind(reference_size=300)
    for copy in pickle.loads(pickle.dumps(effect)), kind(**json.loads(effect.model_dump_json())):
        assert copy == effect
        assert np.array_equal(copy(photo, 1), effect(photo, 1))


def test_the_input_is_left_alone(kind, photo):
    image = photo.copy()
    weathered = kind()(image, 1)
    assert np.array_equal(image, photo)
    assert weathered.flags.writeable
    assert not np.shares_memory(weathered, image)


def test_strided_input(kind, photo):
    view = photo[::-2, ::3, ::-1]
    assert np.array_equal(kind()(view, 1), kind()(view.copy(), 1))


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 1)])
def test_grey(kind, shape):
    weathered = kind()(np.full(shape, 90, np.uint8), 1)
    assert (weathered.shape, weathered.dtype) == (shape, np.uint8)


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 1), (1, 7680), (7680, 1), (3, 5), (33, 65)], ids=str)
@pytest.mark.parametrize("reference_size", ["native", 640])
def test_odd_sizes(kind, size, reference_size):
    assert kind(reference_size=reference_size)(np.full((*size, 3), 90, np.uint8), 1).shape == (*size, 3)


def test_threads_share_nothing(kind, photo):
    effect = kind()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: effect(photo, seed), range(16)))
    assert all(np.array_equal(result, effect(photo, seed)) for seed, result in enumerate(results))


def parameters(kind):
    """Any of the effect's ranges, at its bounds or between them."""
    ranges = {}
    for name, field in kind.model_fields.items():
        for bounds in (mark for mark in field.metadata if isinstance(mark, Within)):
            between = (st.integers if bounds.whole else st.floats)(bounds.low, bounds.high)
            ranges[name] = st.sampled_from([bounds.low, bounds.high]) | between
    return st.fixed_dictionaries({"reference_size": st.sampled_from(["native", 1, 2, 37, 300])}, optional=ranges)


@given(data=st.data(), height=st.integers(1, 150), width=st.integers(1, 150), seed=st.integers(0, 2**63))
def test_extreme_parameters_never_wrap_around(kind, data, height, width, seed):
    effect = kind(**data.draw(parameters(kind)))
    dark, light = (effect(np.full((height, width, 3), level, np.uint8), seed).astype(int) for level in (100, 255))
    # Every effect keeps the order of brightness, which a sum that overflows would break.
    assert (light - dark).min() >= -1


@pytest.mark.parametrize("size", [(320, 180), (1920, 1080), (3840, 2160)], ids=str)
def test_looks_alike_across_sizes(kind, size, photo):
    effect = kind(noise_sd=0) if kind.name == "night" else kind()  # its noise has a test of its own

    def change(size):
        """What the effect does to a scene, seen at 160x90."""
        scene = cv2.resize(photo[:9, :16] // 2, size)
        before, after = (cv2.resize(one, (160, 90), interpolation=cv2.INTER_AREA) for one in (scene, effect(scene, 4)))
        return after.astype(float) - before

    reference, other = change((640, 360)), change(size)
    assert other.mean() == pytest.approx(reference.mean(), abs=0.7)
    assert other.std() == pytest.approx(reference.std(), rel=0.1, abs=0.1)
    assert np.diff(other, axis=1).std() == pytest.approx(np.diff(reference, axis=1).std(), rel=0.2, abs=0.15)


@pytest.mark.parametrize(("width", "grain_px"), [(640, 1), (1920, 1), (3840, 2)])
def test_night_noise_keeps_its_strength_and_grows_its_grain(width, grain_px):
    noise = EFFECTS["night"](intensity=0, tint=0)(np.full((40, width, 3), 128, np.uint8), 0) - 128.0
    assert noise.std() == pytest.approx(10, rel=0.03)
    assert np.corrcoef(noise[:, 1:].ravel(), noise[:, :-1].ravel())[0, 1] == pytest.approx(1 - 1 / grain_px, abs=0.03)


@pytest.mark.parametrize("name", ["white_fog", "overexposure"])
@pytest.mark.parametrize("reference_size", [2400, 600, 300, 20])
def test_blur_scales_with_the_image(name, reference_size):
    edge = np.zeros((4, 1200, 3), np.uint8)
    edge[:, 600:] = 255

    def width(reference_size):
        slope = np.diff(EFFECTS[name](intensity=0, reference_size=reference_size)(edge)[0, :, 0].astype(float))
        return np.sqrt(np.cov(np.arange(len(slope)), aweights=slope, ddof=0))

    assert width(reference_size) == pytest.approx(width("native") * 1200 / reference_size, rel=0.05)


def test_8k(kind):
    weathered = kind(reference_size="native")(np.full((4320, 7680, 3), 90, np.uint8), 1)
    assert weathered.shape == (4320, 7680, 3)
    assert weathered[-64:].any()


def test_every_parameter_is_described(kind):
    assert all(field["description"] for field in kind.model_json_schema()["properties"].values())


@pytest.mark.parametrize("size", [0, -1, 1.5, True, 100_000, "auto", None])
def test_a_bad_reference_size_gets_one_message(kind, size):
    with pytest.raises(ValidationError, match="from 1 to 8192, or 'native'") as caught:
        kind(reference_size=size)
    assert caught.value.error_count() == 1
