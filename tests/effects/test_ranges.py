import numpy as np
import pytest
from pydantic import ValidationError

from weathersyn.effects import Night, Rain, Snow, StreakRain


def draws(effect):
    return [effect.draw(np.random.default_rng(seed)) for seed in range(200)]


def test_a_number_is_fixed():
    assert {drawn["intensity"] for drawn in draws(Night(intensity=0.25))} == {0.25}


def test_a_pair_is_drawn_uniformly():
    values = [drawn["intensity"] for drawn in draws(Night(intensity=[0.2, 0.6]))]
    assert np.quantile(values, [0, 0.5, 1]) == pytest.approx([0.2, 0.4, 0.6], abs=0.03)


def test_whole_ranges_include_both_ends_and_severity_follows():
    pairs = {(drawn["severity"], drawn["zoom"]) for drawn in draws(Snow(severity=(1, 5)))}
    assert pairs == {(1, 3), (2, 2), (3, 4), (4, 4.5), (5, 2.5)}


def test_a_given_parameter_overrides_the_severity():
    assert {(drawn["radius"], drawn["keep"]) for drawn in draws(Snow(severity=1, radius=0))} == {(0, 0.8)}


def test_rain_draws_each_layer_afresh():
    rains = [drawn["layers"] for drawn in draws(Rain())]
    assert {len(layers) for layers in rains} == {1, 2, 3}
    for name in ("seed", "angle_deg", "drop_size", "speed", "density"):
        assert all(len({layer[name] for layer in layers}) == len(layers) for layers in rains)


def test_ranges_for_each_streak_are_not_drawn_for_the_image():
    assert not {"length", "angle_rad"} & set(draws(StreakRain())[0])


@pytest.mark.parametrize("value", [-0.1, 1.1, float("nan"), True, "0.5", None, [0.5], [0.6, 0.2], [0, 2]])
def test_a_bad_range_says_what_is_allowed(value):
    with pytest.raises(ValidationError, match=r"expected a number from 0 to 1, or a pair \[low, high\]"):
        Night(intensity=value)


def test_a_whole_range_refuses_fractions():
    with pytest.raises(ValidationError, match="a whole number from 1 to 5"):
        Snow(severity=1.5)


def test_an_unknown_parameter_names_the_nearest():
    with pytest.raises(ValidationError, match="Did you mean 'drop_size'"):
        Rain(dropsize=0.5)
