import json
import shutil
import subprocess
import sys

import pytest

from tests.helpers import hashes, picture, put
from weathersyn import WeathersynError, build, evaluate

PERSON, CAR = (10, 8, 30, 56), (40, 30, 90, 60)


def scores(results, model, key="map50"):
    return {name: own[key] for name, own in results["models"][model]["conditions"].items()}


def test_a_results_file_is_scored_by_the_command_without_torch(dataset, results_file, tmp_path):
    file = results_file(
        keep=lambda image, one: image["condition"] != "night" and (image["condition"], one["category_id"]) != ("fog", 2)
    )
    script = (
        "import sys; sys.modules['torch'] = sys.modules['ultralytics'] = None; from weathersyn.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "eval", dataset, "--predictions", file, "--out", tmp_path / "out"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert scores(results, "model") == pytest.approx({"clear": 1, "fog": 0.5, "night": 0, "haze": 1})
    assert scores(results, "model", "map50_ci")["fog"] == pytest.approx([0.5, 0.5])
    means = {pool: own["map50"] for pool, own in results["models"]["model"]["means"].items()}
    assert means == pytest.approx({"synthetic": 0.25, "real": 1, "relative": 0.25, "drop": 0.75})
    assert "drop" not in results["models"]["model"]["conditions"]["haze"]
    for said in ("no detections in night", "car has no boxes in haze", "its threshold is 0.25", "haze (real)"):
        assert said in printed


def test_differences_are_paired_and_called_noise_when_they_are(dataset, results_file):
    scenes = sorted({path.name[:4] for path in dataset.glob("images/test/clear/*")})

    def finds(count):
        return results_file(f"finds{count}", lambda image, _: image["scene"] in scenes[:count] or image["real"])

    results = evaluate(dataset, predictions={"a": finds(6), "same": finds(6), "close": finds(5), "far": finds(1)})
    low, high = scores(results, "a", "map50_ci")["clear"]
    assert high - low > 0.4
    assert results["models"]["a"]["conditions"]["fog"]["drop"]["map50_ci"] == [0, 0]
    against = {pair["second"]: pair["means"]["synthetic"] for pair in results["comparisons"] if pair["first"] == "a"}
    assert against["same"]["map50_ci"] == [0, 0]
    assert {name: own["map50_within_noise"] for name, own in against.items()} == {
        "same": True,
        "close": True,
        "far": False,
    }


def test_the_threshold_comes_from_val_and_never_from_test(dataset, results_file):
    test, val = (
        json.loads(results_file(splits=[s], score=lambda _, v=v: v).read_text())
        for s, v in (("test", 0.3), ("val", 0.6))
    )
    model = evaluate(dataset, predictions=put(results_file(), test + val))["models"]["model"]
    assert (model["threshold"], model["threshold_from"], model["conditions"]["clear"]["recall"]) == (0.6, "val", 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image_id": lambda id: id + 999}, "is not in annotations/test.json"),
        ({"category_id": lambda id: id - 1}, r"category id 0 is not among the dataset's \(1 person, 2 car\)"),
        ({"bbox": lambda box: [value / 100 for value in box]}, "fractions"),
        ({"bbox": lambda b: [b[0], b[1], b[0] + b[2], b[1] + b[3]]}, "look like corners"),
        ({"bbox": lambda box: box[:3]}, "not a COCO results file"),
    ],
)
def test_a_results_file_that_would_score_a_silent_zero_is_refused(dataset, results_file, changes, message):
    with pytest.raises(WeathersynError, match=message):
        evaluate(dataset, predictions=results_file(**changes))


def test_results_for_another_build_are_refused(dataset, results_file, tmp_path):
    other = build(dataset / "recipe.yaml", dataset.with_name("source"), out=tmp_path / "other", seed=5).out
    with pytest.raises(WeathersynError, match="not made on this build"):
        evaluate(other, predictions=results_file())


def test_a_map_that_leaves_a_file_without_a_class_is_refused(dataset, results_file):
    with pytest.raises(WeathersynError, match="no class for car"):
        evaluate(dataset, predictions=results_file(), class_map="car=person")


def test_functions_keep_their_own_class_ids_and_their_own_cache(dataset):
    def good(image):
        return [(*PERSON, 0.9, 1), (*CAR, 0.9, 3)]

    def blind(image):
        return []

    good.classes, good.cache_key, blind.cache_key = {1: "person", 3: "car"}, "v1", "v1"
    results = evaluate(dataset / "data.yaml", [good, blind])
    assert [scores(results, name)["fog"] for name in ("good", "blind")] == pytest.approx([1, 0])
    assert results["miss_rate_classes"] == ["person"]
    with pytest.raises(WeathersynError, match="expected x0, y0, x1, y1"):
        evaluate(dataset, lambda image: [(40, 30, 20, 10, 0.9, "car")])


def test_ids_can_be_mapped(dataset, results_file):
    results = evaluate(
        dataset, predictions=results_file(category_id=lambda id: id - 1), class_map=["0=person", "1=car"]
    )
    assert scores(results, "model")["clear"] == pytest.approx(1)


def test_classes_match_by_name_or_map_and_never_silently(dataset):
    def detector(image):
        return [(*PERSON, 0.9, "Pedestrian"), (*CAR, 0.9, "CAR"), (0, 0, 9, 9, 0.99, "kite")]

    with pytest.raises(WeathersynError, match=r"no class for person.*--class-map 'MODEL_CLASS=person'"):
        evaluate(dataset, detector)
    assert scores(evaluate(dataset, detector, class_map={"pedestrian": "person"}), "detector")["fog"] == pytest.approx(
        1
    )
    only_cars = evaluate(dataset, detector, classes=["car"])
    assert scores(only_cars, "detector") == pytest.approx({"clear": 1, "fog": 1, "night": 1})
    assert "haze has no boxes, and is left out." in only_cars["notes"]


def test_classes_scored_as_one_do_not_count_an_object_twice(dataset):
    def general(image):
        return [(*box, 0.9, "thing") for box in (PERSON, CAR)]

    def unsure(image):
        return [(*PERSON, 0.9, "person"), (*PERSON, 0.8, "car"), (*CAR, 0.7, "car")]

    results = evaluate(dataset, [general, unsure], class_map={"thing": ["person", "car"]})
    assert results["classes"] == ["thing"]
    assert [scores(results, name)["clear"] for name in ("general", "unsure")] == pytest.approx([1, 1])


def test_only_new_images_and_models_are_predicted(dataset, tmp_path):
    calls = []

    def detector(image):
        calls.append(image)
        return [(*PERSON, image.mean() / 255, 0), (*CAR, 0.5, 1)]

    detector.classes, detector.cache_key = ["person", "car"], "v1"
    copy = shutil.copytree(dataset, tmp_path / "copy")
    first, everything = evaluate(copy, detector), len(calls)
    assert evaluate(copy, detector) == first
    assert len(calls) == everything
    put(next(copy.glob("images/test/fog/*")), picture(999))
    evaluate(copy, detector)
    assert len(calls) == everything + 1
    detector.cache_key = "v2"
    evaluate(copy, detector)
    assert len(calls) == 2 * everything + 1


def test_cached_and_fresh_rows_of_a_function_agree_on_its_classes(dataset, tmp_path):
    rows = [(*PERSON, 0.9, "person"), (*CAR, 0.9, "car")]

    def detector(image):
        return rows

    detector.cache_key, copy = "v1", shutil.copytree(dataset, tmp_path / "copy")
    evaluate(copy, detector)
    rows.reverse()
    put(next(copy.glob("images/test/fog/*")), picture(999))
    assert scores(evaluate(copy, detector), "detector")["fog"] == pytest.approx(1)


def test_namesakes_are_both_scored(dataset, results_file, tmp_path):
    other = put(tmp_path / "other/model.json", [])
    assert len(evaluate(dataset, predictions=[results_file(), other])["models"]) == 2


def test_results_never_replace_a_dataset(dataset, results_file):
    before = hashes(dataset)
    with pytest.raises(WeathersynError, match="holds weathersyn's built dataset"):
        evaluate(dataset, predictions=results_file(), out=dataset)
    assert hashes(dataset) == before


@pytest.mark.parametrize("model", ["runs/missing", "missing.pt", "missing.py:detect"])
def test_a_missing_model_is_a_message(dataset, model):
    with pytest.raises(WeathersynError, match="no such file"):
        evaluate(dataset, model)


def test_a_files_own_categories_are_matched_by_name(dataset, results_file, tmp_path):
    swapped = json.loads(results_file(category_id=lambda id: 3 - id).read_text())
    categories = [{"id": 1, "name": "Car"}, {"id": 2, "name": "person"}]
    file = put(tmp_path / "own.json", {"categories": categories, "annotations": swapped})
    scores = evaluate(dataset, predictions=file, resamples=1)["models"]["own"]["conditions"]
    assert scores["clear"]["map50"] == pytest.approx(1)
