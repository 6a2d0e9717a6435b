"""`depth`, and `--depth`, on every command that renders."""

import json
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import weathersyn
from tests.depth.test_maps import save
from tests.helpers import manifest, put, street
from weathersyn import WeathersynError, load_recipe
from weathersyn.cli import app, main
from weathersyn.depth.choice import DEFAULT_MODEL
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource

FOG = {"conditions": {"clear": [], "fog": [{"depth_fog": {"visibility_m": 40}}]}}
TINY_RUN = {"epochs": 1, "imgsz": 64, "batch": 4, "device": "cpu"}


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    """With a source of ten scenes, its maps in centimetres and in metres, and a recipe in another folder."""
    monkeypatch.chdir(tmp_path)
    street(tmp_path / "source", 10)
    for number in range(10):
        save(tmp_path / f"cm/s{number:03d}_depth.png", np.full((32, 48), 100, np.uint16))
        save(tmp_path / f"near/s{number:03d}.npy", np.ones((32, 48)))
        save(tmp_path / f"far/s{number:03d}.npy", np.full((32, 48), 900.0))
    put(tmp_path / "mine/config.json", {})
    put(tmp_path / "recipes/fog.yaml", FOG)


def command(line, *more):
    result = CliRunner().invoke(app, [*line.split(), *more])
    assert result.exit_code == 0, result.exception


def test_each_form_names_a_source(tmp_path):
    def source(depth):
        return load_recipe("recipes/fog.yaml", depth=depth).depth.source_keys()

    assert source("model") == {"model": "depth-anything/Depth-Anything-V2-Small-hf"}
    assert source("Intel/dpt-large") == {"model": "Intel/dpt-large"}
    assert source("mine") == source({"model": "mine"}) == {"model": str(tmp_path / "mine")}
    assert source("near") == source(tmp_path / "near") == source(Depth(maps="near")) == {"maps": str(tmp_path / "near")}
    assert source("{maps: cm, units_per_metre: 100}") == {"maps": str(tmp_path / "cm"), "units_per_metre": 100}
    (tmp_path / "model").mkdir()
    assert (source("model"), source("./model")) == ({"model": DEFAULT_MODEL}, {"maps": str(tmp_path / "model")})


@pytest.mark.parametrize("depth", ["", "modle", "source/depht", "near/s000.npy", "/no/where", True])
def test_what_names_no_source_is_refused(depth):
    with pytest.raises(WeathersynError, match=r"`depth` '.*': no such folder. Expected the word model"):
        load_recipe(FOG, depth=depth)


@pytest.mark.parametrize("load", [dict, load_recipe], ids=["a dict", "a Recipe"])
def test_the_other_keys_stay_where_they_apply(load, tmp_path):
    def replaced(depth, **own):
        recipe = load_recipe(load(FOG | {"depth": {"fov_deg": 90, **own}}), depth=depth)
        assert recipe.depth.fov_deg == 90
        return recipe.depth.source_keys()

    maps = {"maps": "cm", "units_per_metre": 100, "maps_upright": True, "maps_hold": "distance"}
    model = {"model": "some/one", "model_is_metric": True}
    assert replaced("near", **maps) == maps | {"maps": str(tmp_path / "near")}
    assert replaced("near", **model) == {"maps": str(tmp_path / "near")}
    assert replaced("model", **maps) == replaced("model", **model) == {"model": DEFAULT_MODEL}
    assert replaced("some/one", **model) == model
    with pytest.raises(WeathersynError, match="'units_per_metre' needs 'maps'"):
        replaced("{model: some/one, units_per_metre: 1}")


def test_a_recipe_takes_the_same_words(tmp_path):
    assert load_recipe(FOG | {"depth": "model"}, ["depth.fov_deg=90"]).depth == Depth(model=DEFAULT_MODEL, fov_deg=90)
    file = put(tmp_path / "recipes/own.yaml", FOG | {"depth": "../near"})
    assert load_recipe(file).depth.maps == tmp_path / "near"
    assert load_recipe(file, ["depth=far"]).depth.maps == load_recipe(file, depth="far").depth.maps == tmp_path / "far"
    with pytest.raises(WeathersynError, match=r"own\.yaml: depth: 'near': no such folder"):
        load_recipe(put(file, FOG | {"depth": "near"}))


def test_a_build_records_its_maps_and_can_be_made_again(tmp_path, monkeypatch):
    command("build recipes/fog.yaml --source source --out built --depth cm --set depth.units_per_metre=100")
    assert {line["depth"]["source"] for line in manifest(tmp_path / "built") if line["parameters"]} == {"map"}
    monkeypatch.chdir(tmp_path / "recipes")
    assert not weathersyn.verify("../built").faults
    assert weathersyn.build(None, "../source", out="../again", from_manifest="../built").comparison.is_same
    assert weathersyn.build("../built/recipe.yaml", "../source", out="../built").written == 0
    assert weathersyn.build("../built/recipe.yaml", "../source", out="../built", depth="../far").written == 10


def test_the_word_model_builds_with_the_default_model(tmp_path, monkeypatch):
    """A tiny model stands in for the download."""
    transformers = pytest.importorskip("transformers")
    from tests.depth.test_model import tiny_model

    model, processor = tiny_model(tmp_path / "hub", "relative")
    monkeypatch.setattr("weathersyn.depth.model.snapshot", {DEFAULT_MODEL: tmp_path / "hub"}.__getitem__)
    monkeypatch.setattr(transformers.AutoModelForDepthEstimation, "from_pretrained", lambda *_, **__: model)
    monkeypatch.setattr(transformers.AutoImageProcessor, "from_pretrained", lambda *_, **__: processor)
    command("build recipes/fog.yaml --source source --out built --depth model")
    assert load_recipe("built/recipe.yaml").depth.model == DEFAULT_MODEL
    assert {line["depth"]["source"] for line in manifest(tmp_path / "built") if line["parameters"]} == {"model"}
    assert weathersyn.build(None, "source", out="again", from_manifest="built").comparison.is_same
    assert weathersyn.build("recipes/fog.yaml", "source", out="built", depth="hub").written == 0


def test_a_preview_follows_the_maps(tmp_path):
    for maps in ("near", "far"):
        command(f"preview recipes/fog.yaml --source source --scenes 1 --out {maps}.png --depth {maps}")
    assert (tmp_path / "near.png").read_bytes() != (tmp_path / "far.png").read_bytes()


def test_a_sweep_follows_the_maps_and_does_not_take_their_predictions_for_each_other(tmp_path):
    detector = "def detect(image):\n    return [(10, 8, 30, 56, 0.9, 'person')] if image.std() > 25 else []\n"
    put(tmp_path / "detector.py", f"{detector}detect.cache_key = '1'\n")
    weathersyn.build({"conditions": {"clear": []}, "split": {"test": 1}}, "source", out="built")

    def recalls(depth):
        command("sweep built --model detector.py:detect --classes person --values 200,100 --out out --depth", depth)
        results = json.loads((tmp_path / "out/sweep.json").read_text())
        return results["depth"]["maps"], [point["recall"] for point in results["models"]["detect"]["points"]]

    assert recalls("{maps: cm, units_per_metre: 100}") == (str(tmp_path / "cm"), [1, 1])
    assert recalls("far") == (str(tmp_path / "far"), [0, 0])


def test_training_without_weather_has_no_use_for_depth(monkeypatch):
    line = "weathersyn train source --model yolov8n --out run --depth model"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit, match=r"--depth serves only the weather .* as --weather"):
        main()


def test_a_study_builds_and_trains_with_the_maps(tmp_path, monkeypatch):
    pytest.importorskip("ultralytics")
    used, view = set(), DepthSource.view
    monkeypatch.setattr(
        DepthSource, "view", lambda self, photo, *rest: used.add(photo.sample.split) or view(self, photo, *rest)
    )
    models = {"wet": {"model": "yolov8n", "weather": "recipes/fog.yaml", "weather_share": 1, "settings": TINY_RUN}}
    put(tmp_path / "study.yaml", FOG | {"models": models, "split_conditions": {"train": ["clear"], "val": ["clear"]}})
    command("run study.yaml --source source --out study --depth cm --set depth.units_per_metre=100")
    trained = json.loads((tmp_path / "study/runs/wet/run.json").read_text())["weather"]["depth"]
    assert Depth(**trained) == load_recipe("study/dataset/recipe.yaml").depth == Depth(maps="cm", units_per_metre=100)
    assert used == {"train", "test"}

    again = "train study/dataset --model yolov8n --out study/runs/wet --epochs 1 --imgsz 64 --batch 4 --device cpu"
    again += " --weather recipes/fog.yaml --weather-share 1 --depth"
    command(again, "{maps: cm, units_per_metre: 100}")
    assert "differs in weather" in str(CliRunner().invoke(app, [*again.split(), "far"]).exception)
