"""An effect in a file of the user's own, used from a recipe."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import hashes, put, street
from weathersyn import WeathersynError, build, load_recipe
from weathersyn.evaluation.sweeping.axis import Axis

FROST = '''
from typing import Annotated

from weathersyn.effects import Between, Effect, Range


class Frost(Effect):
    name = "frost"

    amount: Annotated[Range, Between(0, 1)] = (0.2, 0.4)
    """The share of white."""

    def apply(self, image, *, amount):
        return (image * (1 - amount) + 255 * amount).astype("uint8")
'''


def recipe(folder, code=FROST, steps="[one_of: [frost: {amount: 0.5}]]"):
    put(folder / "mine.py", code)
    put(folder / "mine.yaml", f"effect_files: mine.py\nconditions: {{clear: [], cold: {steps}}}")
    return folder / "mine.yaml"


def test_it_builds_and_an_edit_redoes_its_condition(tmp_path):
    source, out = street(tmp_path / "source", 4), tmp_path / "out"
    assert (load_recipe(recipe(tmp_path)).conditions["cold"](np.zeros((2, 2, 3), np.uint8)) == 127).all()
    assert build(recipe(tmp_path), source, out=out).written == 8
    assert hashes(build(out / "recipe.yaml", source, out=tmp_path / "again").out) == hashes(out)
    assert build(recipe(tmp_path, FROST.replace("255", "200")), source, out=out).written == 4
    with pytest.raises(WeathersynError, match="may run Python files"):
        build(source=source, out=tmp_path / "shared", from_manifest=out)
    assert build(out / "recipe.yaml", source, out=tmp_path / "shared", from_manifest=out).comparison.is_same


def test_another_process_can_unpickle_it(tmp_path):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).effects()[0].amount)"
    step = load_recipe(recipe(tmp_path)).conditions["cold"]
    assert subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(step)).strip() == b"0.5"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (FROST.replace('"frost"', '"rain"'), "the name 'rain' is taken"),
        (FROST.replace('name = "frost"', ""), "defines no subclass"),
        (FROST.replace('"frost"', '"frosty"'), "frosty"),
        (FROST.replace('.astype("uint8")', ""), r"return a uint8 array of shape \(96, 128, 3\), got float64"),
        (FROST.replace("*, amount", "*, amount, seed"), r"called as apply\(image, \*, amount\)"),
        (FROST.replace("255 *", "__import__('random').random() * 255 *"), "other pixels for the same seed"),
        (FROST.replace("return (", "image[0] = 9\n        return ("), r"mine.py:14: ValueError: .*image.copy\(\)"),
        (FROST.replace("from typing", "from typo"), "mine.py:2: ModuleNotFoundError"),
    ],
)
def test_mistakes_are_named(tmp_path, code, message):
    with pytest.raises(WeathersynError, match=message):
        load_recipe(recipe(tmp_path, code)).conditions["cold"](np.zeros((2, 2, 3), np.uint8))


def test_a_sweep_takes_it_by_file_and_name(tmp_path):
    recipe(tmp_path)
    assert [step.amount for step in Axis.of(f"{tmp_path}/mine.py:frost", "amount", [0.1, 0.9], 0, {}).steps] == [
        0.1,
        0.9,
    ]
    with pytest.raises(WeathersynError, match="name the parameter of frost"):
        Axis.of(f"{tmp_path}/mine.py:frost", None, [], 8, {})
