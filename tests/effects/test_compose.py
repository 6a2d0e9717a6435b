from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from weathersyn.effects import Compose, Night, OneOf, Overexposure, RadialFog, Rain, WhiteFog
from weathersyn.errors import WeathersynError

DOT = np.full((1, 1, 3), 90, np.uint8)


def applied(step, seeds=600):
    return Counter(tuple(drawn["effect"] for drawn in step.render(DOT, seed)[1]) for seed in range(seeds))


def test_a_sequence_applies_its_steps_in_order(photo):
    fog, glare = RadialFog(), Overexposure()
    assert np.array_equal(Compose([fog, glare])(photo), glare(fog(photo)))
    assert not np.array_equal(Compose([glare, fog])(photo), glare(fog(photo)))


def test_an_empty_sequence_copies(photo):
    same = Compose([])(photo)
    assert np.array_equal(same, photo)
    assert not np.shares_memory(same, photo)


def test_a_repeated_step_draws_afresh():
    first, second = Compose([Night(), Night()]).render(DOT, 0)[1]
    assert first["seed"] != second["seed"]


def test_without_a_seed_every_call_differs(photo):
    assert not np.array_equal(Night()(photo), Night()(photo))


@pytest.mark.parametrize("probability", [0, 0.3, 1])
def test_probability(probability):
    assert applied(Night(probability=probability))["night",] / 600 == pytest.approx(probability, abs=0.05)


def test_steps_are_skipped_independently():
    counts = applied(Compose([Night(probability=0.5), WhiteFog(probability=0.5)]))
    assert list(counts.values()) == pytest.approx([150] * 4, abs=35)


@pytest.mark.parametrize(("weights", "share"), [(None, 0.5), ((1, 3), 0.25)])
def test_one_of(weights, share):
    counts = applied(OneOf([Night(), Compose([WhiteFog(), RadialFog()])], weights=weights))
    assert set(counts) == {("night",), ("white_fog", "radial_fog")}
    assert counts["night",] / 600 == pytest.approx(share, abs=0.05)


def test_one_of_checks_its_choices():
    with pytest.raises(ValidationError, match="at least one step"):
        OneOf([])
    with pytest.raises(ValidationError, match="one weight for each of the 2 steps"):
        OneOf([Night(), Rain()], weights=[1])


def test_groups_list_their_effects():
    assert Compose([Rain(), OneOf([Night(), WhiteFog()])]).effects() == [Rain(), Night(), WhiteFog()]


@pytest.mark.parametrize(
    "image", [np.zeros((4, 4, 3)), *(np.zeros(shape, np.uint8) for shape in [(4,), (4, 4, 4), (0, 4, 3), (2, 4, 4, 3)])]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(WeathersynError, match="expected a uint8 image"):
        Night()(image)
