"""What earlier releases wrote still opens, and what later ones will write is refused."""

import csv
import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import hashes, manifest, put
from weathersyn import WeathersynError, evaluate, load_model, load_recipe, load_results, read_dataset
from weathersyn._utils.output import check_output
from weathersyn.detectors import checkpoints
from weathersyn.detectors.training.data import load_training_data
from weathersyn.evaluation import compare as results
from weathersyn.recipe import schema
from weathersyn.reports.files import write_reports

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
FUTURE = 999


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    """A copy, and the working directory, since the results name their dataset by a relative path."""
    copy = shutil.copytree(request.param, tmp_path / "stored")
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_bytes())


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, child in children for place, leaf in leaves(child, (*path, key)).items()}


def assert_still_holds(today, then, tolerance):
    """Today's may have further keys."""
    today, then = leaves(today), leaves(then)
    assert {place: today.get(place, "missing") for place in then} == pytest.approx(then, abs=tolerance)


def test_the_current_version_has_a_sample():
    newest = max(module.FORMAT_VERSION for module in (schema, results, checkpoints))
    assert f"v{newest}" in [folder.name for folder in VERSIONS]


def test_the_dataset_has_its_images_and_boxes(stored, expected):
    dataset = read_dataset(stored / "dataset")
    assert (dataset.classes, dataset.problems) == (expected["classes"], [])
    found = {
        s.name: {"split": s.split, "size": [s.width, s.height], "boxes": [list(box.key) for box in s.boxes]}
        for s in dataset.samples
    }
    assert leaves(found) == pytest.approx(leaves(expected["samples"]), abs=1e-3)
    on_disk = hashes(stored / "dataset")
    assert {line["image"]: line["sha256"] for line in manifest(stored / "dataset")} == {n: on_disk[n] for n in found}


def test_the_dataset_is_known_as_ours_and_its_recipe_loads(stored):
    record = json.loads((stored / "dataset/.weathersyn/files.json").read_bytes())
    check_output(stored / "dataset", kind=record["kind"])
    assert list(load_recipe(stored / "dataset/recipe.yaml").conditions) == ["clear", "night"]


def test_training_takes_the_dataset_for_the_one_that_the_run_saw(stored):
    data = load_training_data(stored / "dataset")
    assert (len(data.train), len(data.val), data.built.root) == (6, 2, stored / "dataset")
    assert data.digest() == json.loads((stored / "run/run.json").read_bytes())["data_sha256"]


def test_the_predictions_score_the_same(stored):
    then = load_results(stored / "results.json")
    today = evaluate(
        "dataset",
        predictions="predictions.json",
        resamples=then["resamples"],
        seed=then["seed"],
        benchmarks=["citypersons", "ecp"],
    )
    for own in then["models"]["predictions"]["conditions"].values():  # these were not by Caltech's rules
        own["miss_rate"] = {key: rate for key, rate in own["miss_rate"].items() if "caltech" not in key}
    assert today["conditions"] == then["conditions"]
    assert then["models"]["predictions"]["conditions"]["night"]["map"] > 0
    assert_still_holds(today["models"]["predictions"], then["models"]["predictions"], 1e-6)


@pytest.mark.parametrize("location", ["run", "run/weights/last.pt"])
def test_the_checkpoint_gives_the_same_outputs(stored, expected, location):
    model = load_model(stored / location)
    assert list(model.names.values()) == expected["classes"]
    with torch.no_grad():
        outputs = model((torch.arange(3 * 32 * 32) * 37 % 256 / 255).reshape(1, 3, 32, 32))[0][0]
    np.testing.assert_allclose(outputs[:4], expected["outputs"][:4], atol=1e-3)  # pixels
    np.testing.assert_allclose(outputs[4:], expected["outputs"][4:], rtol=1e-3)  # scores, all near zero


def test_plain_ultralytics_unpickles_the_checkpoint(stored, expected):
    """It finds `Network` and the blocks by their modules' paths, so those cannot move."""
    from ultralytics import YOLO

    model = YOLO(stored / "run/weights/best.pt")
    assert (type(model.model).__name__ == "Network") == ("weathersyn" in model.model.yaml)
    assert model.predict(np.zeros((32, 32, 3), np.uint8), imgsz=32)[0].names == dict(enumerate(expected["classes"]))


def test_every_class_that_a_released_checkpoint_names_is_where_it_was():
    for path in (Path(__file__).parent / "pickled_classes.txt").read_text().split():
        module, _, name = path.rpartition(".")
        assert issubclass(getattr(import_module(module), name), torch.nn.Module)


def test_the_run_is_scored_with_what_it_saw_in_training(stored):
    run = evaluate("dataset", "run", resamples=1, device="cpu")["models"]["run"]
    assert run["conditions"]["night"]["trained_on"] is True
    assert_still_holds(run["training"], load_results(stored)["models"]["run"]["training"], 1e-6)


def test_reports_are_written_from_the_results(stored, tmp_path):
    then = load_results(stored)
    assert then == json.loads((stored / "results.json").read_bytes())
    write_reports(then, tmp_path)
    rows = csv.DictReader((tmp_path / "results.csv").read_text("utf-8").splitlines())
    scores = {(r["model"], r["condition"]): r["value"] for r in rows if (r["scope"], r["metric"]) == ("all", "map")}
    assert float(scores["predictions", "night"]) == then["models"]["predictions"]["conditions"]["night"]["map"]
    assert all("night" in (tmp_path / name).read_text("utf-8") for name in ("results.md", "results.tex", "report.html"))


@pytest.mark.parametrize(
    "open_",
    [read_dataset, load_training_data, lambda root: evaluate(root, predictions="predictions.json")],
    ids=["read", "train", "eval"],
)
def test_a_dataset_from_the_future_is_refused(stored, open_):
    recipe = stored / "dataset/recipe.yaml"
    put(recipe, re.sub(r"format_version: \d+", f"format_version: {FUTURE}", recipe.read_text("utf-8")))
    with pytest.raises(WeathersynError, match=r"dataset.*newer weathersyn"):
        open_(stored / "dataset")


def test_a_checkpoint_from_the_future_is_refused(stored):
    content = checkpoints._read_without_classes(stored / "run/weights/best.pt")
    torch.save({"weathersyn": content["weathersyn"] | {"format_version": FUTURE}}, stored / "run/weights/best.pt")
    with pytest.raises(WeathersynError, match=r"best\.pt: written by a newer weathersyn"):
        load_model(stored / "run")


def test_results_from_the_future_are_refused(tmp_path):
    with pytest.raises(WeathersynError, match=r"results\.json: written by a newer weathersyn"):
        load_results(put(tmp_path / "results.json", {"format_version": FUTURE, "models": []}))


@pytest.mark.parametrize("name", ["run/run.json", "predictions.json", "run/weights/best.pt", "gone.json"])
def test_other_files_are_not_taken_for_results(stored, name):
    with pytest.raises(WeathersynError, match=f"{name}: (not the results|cannot be read)"):
        load_results(stored / name)
