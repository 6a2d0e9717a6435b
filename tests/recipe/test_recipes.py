import json
import pickle

import jsonschema
import numpy as np
import pytest
import yaml

from tests.helpers import picture, put
from weathersyn import Recipe, WeathersynError, load_recipe
from weathersyn.effects import Compose, Night, OneOf, Rain, Snow, StreakRain
from weathersyn.recipe import shipped_recipes
from weathersyn.recipe.jsonschema import recipe_schema

EVERY_FORM = """
classes: {no: person, 7: [car, bus]}
filter: {with_class: no}
conditions:
  clear:
  wet_night:
    - streak_rain: {intensity: 5e-1}
    - night
  any:
    - one_of:
        - rain:
        - [snow, {night: {probability: 0.5}}]
  mostly_rain:
    - one_of: {steps: [rain, snow], weights: [3, 1], probability: 0.5}
"""


def recipe_from(tmp_path, text, *overrides):
    return load_recipe(put(tmp_path / "mine.yaml", text), overrides)


def test_yaml_means_what_python_does(tmp_path):
    recipe = recipe_from(tmp_path, EVERY_FORM)
    assert recipe.classes == {"no": ("person",), "7": ("car", "bus")}
    assert recipe.conditions == {
        "clear": Compose([]),
        "wet_night": Compose([StreakRain(intensity=0.5), Night()]),
        "any": Compose([OneOf([Rain(), Compose([Snow(), Night(probability=0.5)])])]),
        "mostly_rain": Compose([OneOf([Rain(), Snow()], weights=[3, 1], probability=0.5)]),
    }
    assert Recipe(**recipe.model_dump(mode="json")) == recipe == pickle.loads(pickle.dumps(recipe))


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_fit_the_schema_and_their_conditions_run(name):
    jsonschema.validate(yaml.safe_load(shipped_recipes()[name].read_text()), recipe_schema())
    image = picture(0)
    for condition, step in load_recipe(name).synthetic_conditions.items():
        assert np.array_equal(step(image, seed=3), image) == (condition == "clear")


def test_the_shipped_schema_is_current():
    shipped = shipped_recipes()["bgvp"].with_name("recipe.schema.json")
    assert json.loads(shipped.read_text()) == json.loads(json.dumps(recipe_schema())), "run `make schema`"


def test_the_schema_knows_the_shorthands_and_the_mistakes():
    validator = jsonschema.Draft202012Validator(recipe_schema())
    assert validator.is_valid(
        yaml.safe_load(EVERY_FORM.replace("no", "'no'").replace("s'no'w", "snow").replace("5e-1", "0.5"))
    )
    for step in ({"rian": {}}, {"night": {"intensity": 2}}, {"night": {"intensty": 1}}):
        assert not validator.is_valid({"conditions": {"a": [step]}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("condtions: {}", r"unknown key 'condtions'\. Did you mean 'conditions'\? Allowed: .*seed"),
        ("conditions: {a: [rian]}", r"conditions\.a\.0: unknown effect 'rian'\. Did you mean 'rain'\?"),
        ("conditions: {a: [rain: {dropsize: 1}]}", r"conditions\.a\.0\.rain: .*Did you mean 'drop_size'"),
        ("conditions: {a: [night: {intensity: 2}]}", r"a\.0\.night\.intensity: expected a number from 0 to 1"),
        ("conditions: {a: [night: {intensity: [0.9, 0.1]}]}", r"a pair \[low, high\]"),
        ("conditions: {a: [night: {reference_size: natve}]}", "native"),
        ("conditions: {a: [one_of: [rain, snw]]}", r"one_of\.1: unknown effect 'snw'"),
        ("conditions: {a: [night: 0.5]}", "expected parameters by name"),
        ("conditions:\n a:\n - night:\n   intensity: 1", "indented below it"),
        ("conditions: {a: {rain: {}}}", "expected a list of steps"),
        ("conditions: {../up: []}", "part of file names"),
        ("conditions: {images: []}", "mislead YOLO"),
        ("conditions: {a: [], A: []}", "'A' is used twice"),
        ("conditions:\n a: []\n a: [rain]", r"mine\.yaml:3: .*'a' is given twice"),
        ("conditions: {a: []}\nsplit: {train: 0.7, test: 0.2}", "split: expected shares that add up to 1"),
        ("conditions: {a: []}\nsplit: {train: 0.8, valid: 0.2}", "Did you mean 'val'"),
        ("conditions: {a: []}\noutput: {format: jpeg}", r"output\.format: .*Did you mean 'jpg'"),
        ("conditions: {a: []}\noutput: {quality: 101}", r"output\.quality: expected less than or equal to 100"),
        ("conditions: {clear: []}\nsplit_conditions: {train: [claer]}", "Did you mean 'clear'"),
        ("conditions: {a: []}\nsplit_conditions: {test: {a: 1}}", "different scenes"),
        ("conditions: {a: []}\nclasses: {x: [car], y: [Car]}", "'car' is used twice"),
        ("conditions: {a: []}\nformat_version: 2", "format_version"),
        ("seed: 1", "conditions: this key is required"),
        ("", "expected a recipe"),
        ("conditions: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: &a [*a]", "expands to more than"),
        ("#" * 2**21, "at most 1 MB"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_names_the_key_and_what_is_allowed(tmp_path, text, message):
    with pytest.raises(WeathersynError, match=message):
        recipe_from(tmp_path, text)


def test_an_unknown_recipe_names_the_nearest():
    with pytest.raises(WeathersynError, match="Did you mean 'bgvp'"):
        load_recipe("bgpv")


def test_overrides_reach_steps_by_name_or_position(tmp_path):
    changes = "conditions.wet_night.night.intensity=0.9", "conditions.wet_night.0.streak_rain.intensity=[0, 1]"
    steps = recipe_from(tmp_path, EVERY_FORM, *changes).conditions["wet_night"].steps
    assert steps == (StreakRain(intensity=(0, 1)), Night(intensity=0.9))
    with pytest.raises(WeathersynError, match="Did you mean 'night'"):
        recipe_from(tmp_path, EVERY_FORM, "conditions.wet_night.nigt.intensity=1")


def test_an_override_does_not_spread_through_an_alias():
    shares = load_recipe("ecp-mixed", ["split_conditions.val.clear=0.8125", "split_conditions.val.fog=0"])
    assert shares.split_conditions.train["clear"] == 0.75
