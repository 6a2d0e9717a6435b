"""The Python API as a program meets it. None of this needs torch."""

import inspect
import logging
import pydoc
import subprocess
import sys
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import weathersyn
from tests.helpers import exif, hashes, picture, put, street
from weathersyn import Box, Dataset, Sample, WeathersynError
from weathersyn._utils.logs import note
from weathersyn.cli.flags import with_flags
from weathersyn.effects import EFFECTS, Compose, DepthFog, Night, OneOf, Rain

RECIPE = {"split": {"train": 0.5, "val": 0.2, "test": 0.3}, "conditions": {"clear": [], "fog": ["depth_fog"]}}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    return weathersyn.build(RECIPE, street(folder / "source", 10), out=folder / "built")


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_help_needs_no_torch_and_touching_every_name_changes_no_variable():
    printed = run_python(
        "import os, pydoc, sys\n"
        "sys.modules['torch'] = sys.modules['ultralytics'] = None\n"
        "import cv2, weathersyn\n"
        "before = dict(os.environ)\n"
        "print(pydoc.render_doc(weathersyn, renderer=pydoc.plaintext))\n"
        "assert dict(os.environ) == before"
    )
    assert all(f"{name}(" in printed for name in ("train", "open_dataset", "class Results", "class Trained"))


def test_inspecting_leaves_the_allocator_alone(built):
    code = f"import weathersyn; weathersyn.inspect({str(built.out)!r})\n"
    code += "from weathersyn._utils.parallel import keep_freed_frames as keep; print(keep.cache_info().misses)"
    assert run_python(code) == "0\n"


def test_the_version_is_the_packages():
    printed = subprocess.check_output([sys.executable, "-m", "weathersyn", "--version"], text=True)
    assert printed.split() == ["weathersyn", version("weathersyn")] == ["weathersyn", weathersyn.__version__]


@pytest.mark.parametrize("effect", EFFECTS.values(), ids=EFFECTS)
def test_an_effects_signature_and_help_show_its_parameters(effect):
    assert set(inspect.signature(effect).parameters) == set(effect.model_fields)
    shown = " ".join(pydoc.render_doc(effect, renderer=pydoc.plaintext).replace("|", " ").split())
    for field in effect.model_fields.values():
        assert " ".join(field.description.split()) in shown


def test_a_dumped_sequence_keeps_its_steps_and_is_a_recipes_condition():
    steps = Compose([DepthFog(visibility_m=60), OneOf([Night(), Rain()], weights=[1, 3])])
    dumped = steps.model_dump()
    assert dumped["steps"][0]["depth_fog"]["visibility_m"] == 60
    assert weathersyn.load_recipe({"conditions": {"own": dumped["steps"]}}).conditions["own"] == steps


def test_overrides_may_be_a_dict_and_leave_the_given_recipe_alone():
    before = deepcopy(RECIPE)
    by_dict = weathersyn.load_recipe(RECIPE, {"conditions.fog.depth_fog.visibility_m": 60, "seed": 4})
    assert by_dict == weathersyn.load_recipe(RECIPE, ["conditions.fog.depth_fog.visibility_m=60", "seed=4"])
    assert (by_dict.seed, before) == (4, RECIPE)


def test_a_dataset_in_memory_builds_as_it_does_from_disk_and_is_left_alone(built, tmp_path):
    dataset = weathersyn.read_dataset(built.out.with_name("source"))
    before = deepcopy(dataset.samples)
    again = weathersyn.build(RECIPE, dataset, out=tmp_path / "again")
    assert hashes(again.out / "images") == hashes(built.out / "images")
    assert dataset.samples == before
    dataset.samples[0].boxes.clear()
    assert weathersyn.build(RECIPE, dataset, out=tmp_path / "again").written == 2


def test_a_dataset_made_by_hand_is_clipped_and_checked(tmp_path):
    path = put(tmp_path / "photos/a.jpg", picture(0))
    dataset = Dataset("own", ["person"], [Sample("a.jpg", str(path), 96, 64, [Box("person", 80, 10, 120, 50)])])
    settings = {"out": tmp_path / "built", "overrides": {"split": {"test": 1}}}
    opened = weathersyn.open_dataset(weathersyn.build(RECIPE, dataset, **settings))
    assert opened.read("test", "fog").samples[0].boxes[0].corners == (80, 10, 96, 50)
    dataset.samples[0].boxes[0].label = "persn"
    with pytest.raises(WeathersynError, match="Did you mean 'person'"):
        weathersyn.build(RECIPE, dataset, **settings)


def test_a_sample_made_by_hand_is_turned_upright_and_must_have_its_files_size(tmp_path):
    path = put(tmp_path / "photos/a.png", picture(0), exif=exif(6))
    settings = {"out": tmp_path / "built", "overrides": {"split": {"test": 1}, "output.format": "png"}}
    for size in (0, 0), np.array([64, 96]):
        built = weathersyn.build(RECIPE, Dataset("own", [], [Sample(Path("a.png"), path, *size, [])]), **settings)
        written = Image.open(built.out / "images/test/clear/a__clear.png")
        np.testing.assert_array_equal(written, np.rot90(picture(0), -1))
    with pytest.raises(WeathersynError, match="is 64x96 when upright, but its sample says 96x64"):
        weathersyn.build(RECIPE, Dataset("own", [], [Sample("a.png", path, 96, 64, [])]), **settings)


@pytest.mark.parametrize("fog", [[DepthFog()], ("depth_fog",), DepthFog(), Compose([DepthFog()])])
def test_an_override_reaches_into_effect_objects(fog):
    recipe = weathersyn.load_recipe({"conditions": {"fog": fog}}, {"conditions.fog.depth_fog.visibility_m": 60})
    assert recipe.conditions["fog"].effects()[0].visibility_m == 60


def test_a_built_dataset_tells_what_it_holds(built):
    opened = weathersyn.open_dataset(built.out / "data.yaml")
    assert (opened.splits, opened.conditions()) == (["train", "val", "test"], ["clear", "fog"])
    assert opened.recipe["seed"] == 0
    assert {sample.name for sample in opened.read().samples} == opened.manifest.keys()
    with pytest.raises(WeathersynError, match="not a built dataset"):
        weathersyn.open_dataset(built.out.with_name("source"))


def exact(image):
    return [(10, 8, 30, 56, 0.9, "person"), (40, 30, 90, 60, 0.8, "car")]


def test_results_are_typed_and_still_index(built):
    results = weathersyn.evaluate(built, exact, resamples=5)
    fog = results.models["exact"].conditions["fog"]
    assert (fog.map50, fog.drop.map50, fog.classes["car"].map50) == (1, 0, 1)
    assert list(fog.map50_ci) == results["models"]["exact"]["conditions"]["fog"]["map50_ci"]
    assert results.conditions["fog"].images == 3


def test_results_as_a_frame(built):
    pytest.importorskip("pandas")
    frame = weathersyn.evaluate(built, exact, resamples=5).to_frame()
    chosen = frame.query("scope == 'all' and metric == 'map50'")
    assert dict(zip(chosen.condition, chosen.value, strict=True)) == {"clear": 1, "fog": 1}


def test_an_error_names_the_argument_in_python_and_the_flag_on_the_command_line(built):
    with pytest.raises(WeathersynError, match=r"^`classes`: unknown class"):
        weathersyn.evaluate(built, exact, classes=["bus"])
    flags = {"class_map": "--class-map", "no_cache": "--no-cache"}
    message = "`class_map='a b=c'`, `cache=False`, `overrides=['split={test: 1}']`, `weathersyn list` or `fit`"
    expected = "--class-map 'a b=c', --no-cache, --set 'split={test: 1}', `weathersyn list` or `fit`"
    assert with_flags(message, flags) == expected


def test_a_note_goes_to_the_log_or_else_to_the_terminal(caplog, capsys):
    note("unheard", show=False)
    note("shown", show=True)
    with caplog.at_level(logging.INFO, "weathersyn"):
        note("logged", show=True)
    assert (capsys.readouterr().err, caplog.messages) == ("shown\n", ["logged"])
