import json
import shutil
import subprocess
import sys
import tracemalloc

import pytest

from tests.helpers import coco_json, hashes, picture, put, recipe_of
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
    assert scores(results, "model") == pytest.approx({"clear": 1, "fog": 1, "night": 0, "haze": 1})
    assert results["averaged_classes"] == ["person"]  # since haze has no car
    assert scores(results, "model", "all_classes")["fog"]["map50_ci"] == pytest.approx([0.5, 0.5])
    means = {pool: own["map50"] for pool, own in results["models"]["model"]["means"].items()}
    assert means == pytest.approx({"synthetic": 0.5, "real": 1, "relative": 0.5, "drop": 0.5})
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
        ({"bbox": lambda b: [b[0] + b[2] / 2, b[1] + b[3] / 2, b[2], b[3]]}, "look like centres"),
        ({"bbox": lambda b: [b[1], b[0], b[3], b[2]]}, "x and y swapped"),
        ({"bbox": lambda box: [value * 640 / 96 for value in box]}, r"long side is about 6\d\d px"),
        ({"bbox": lambda box: [value * 0.4 for value in box]}, r"about 0\.[34]\d times"),
        ({"bbox": lambda b: [b[0] * 416 / 96, b[1] * 416 / 64, b[2] * 416 / 96, b[3] * 416 / 64]}, "stretched"),
        ({"bbox": lambda b: [b[0] * 4, b[1] * 4 + 64, b[2] * 4, b[3] * 4]}, "letterboxed"),
        ({"bbox": lambda b: [b[0] * 512 / 96, b[1] * 288 / 64, b[2] * 512 / 96, b[3] * 288 / 64]}, r"about \d+x288"),
        ({"bbox": lambda b: [b[0] - b[2] / 2, b[1] - b[3] / 2, b[2], b[3]]}, "top left corners"),
        ({"bbox": lambda b: [b[0] / 0.96, b[1] / 0.64, b[2] / 0.96, b[3] / 0.64]}, "percentages"),
        ({"bbox": lambda b: [b[0] + 5000, *b[1:]]}, "outside the images"),
        ({"bbox": lambda box: box[:3]}, "not a COCO results file"),
    ],
)
def test_a_results_file_that_would_score_a_silent_zero_is_refused(dataset, results_file, changes, message):
    with pytest.raises(WeathersynError, match=message):
        evaluate(dataset, predictions=results_file(**changes))


def test_corners_in_one_condition_alone_are_refused(dataset, results_file):
    right = results_file("right", keep=lambda image, _: image["condition"] != "fog")
    wrong = results_file(
        keep=lambda image, _: image["condition"] == "fog", bbox=lambda b: [b[0], b[1], b[0] + b[2], b[1] + b[3]]
    )
    joined = put(wrong, json.loads(right.read_text()) + json.loads(wrong.read_text()))
    with pytest.raises(WeathersynError, match="in fog, but the boxes look like corners"):
        evaluate(dataset, predictions=joined)


def test_a_folder_of_text_files_is_read_in_the_order_of_its_own_classes(dataset, tmp_path):
    for file in (dataset / "labels/test").glob("*/*.txt"):
        rows = [f"{1 - int(row[0])}{row[1:]} 0.9\n" for row in file.read_text().splitlines()]
        put(tmp_path / "found" / file.name, "".join(rows))
    put(tmp_path / "found/classes.txt", "car\nperson\n")
    scores = evaluate(dataset, predictions=tmp_path / "found", resamples=1)["models"]["found"]["conditions"]
    assert scores["clear"]["map50"] == 1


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

    with pytest.raises(WeathersynError, match=r"no class for person.*class_map='MODEL_CLASS=person'"):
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


@pytest.mark.parametrize("form", ["save_txt", "file name", "path", "file_name key", "own images"])
def test_images_may_be_named_by_their_files(dataset, results_file, tmp_path, form):
    images = json.loads((dataset / "annotations/test.json").read_text())["images"]
    names, found = {one["id"]: one["file_name"] for one in images}, json.loads(results_file().read_text())
    path = tmp_path / "named.json"
    if form == "save_txt":
        path = tmp_path / "named"
        for name in names.values():
            rows = f"0 {20 / 96} 0.5 {20 / 96} 0.75 0.9\n1 {65 / 96} {45 / 64} {50 / 96} {30 / 64} 0.8\n"
            put(path / "labels" / name.rpartition("/")[2].replace(".jpg", ".txt"), rows)
    elif form == "own images":
        own = [{"id": id % 1000, "file_name": name} for id, name in names.items()]
        put(path, {"images": own, "annotations": [one | {"image_id": one["image_id"] % 1000} for one in found]})
    else:
        key = "file_name" if form == "file_name key" else "image_id"
        named = {id: f"/data/{name}" if form == "path" else name.rpartition("/")[2] for id, name in names.items()}
        put(path, [one | {"image_id": 7, key: named[one["image_id"]]} for one in found])
    clear = scores(evaluate(dataset, predictions=path, resamples=1), "named", "all_classes")["clear"]
    assert clear["map"] == pytest.approx(1)


def test_text_files_without_confidences_are_refused(dataset):
    with pytest.raises(WeathersynError, match=r"\.txt:1: .*save_conf=True"):
        evaluate(dataset, predictions=dataset / "labels/test")


def test_a_function_in_other_coordinates_is_refused_and_a_poor_one_is_scored(dataset):
    with pytest.raises(WeathersynError, match="long side is about"):
        evaluate(
            dataset, lambda image: [(*(4 * v for v in PERSON), 0.9, "person"), (*(4 * v for v in CAR), 0.9, "car")]
        )
    poor = evaluate(dataset, {"poor": lambda image: [(60, 2, 70, 12, 0.9, "person"), (0, 0, 9, 60, 0.9, "car")]})
    assert scores(poor, "poor")["clear"] == 0


def test_files_of_one_name_and_key_keep_their_own_predictions(dataset, tmp_path, monkeypatch):
    for folder, rows, expected in ("good", [(*PERSON, 0.9, "person")], 1), ("blind", [], 0):
        put(tmp_path / folder / "detect.py", f"def detect(image):\n    return {rows}\ndetect.cache_key = 'v1'\n")
        monkeypatch.chdir(tmp_path / folder)
        assert scores(evaluate(dataset, "detect.py:detect", classes=["person"]), "detect")["fog"] == pytest.approx(
            expected
        )


def test_many_classes_make_one_note_and_take_little_memory(tmp_path):
    images = {f"{n}.jpg": [(1 + n * 10 + k, 8 * k, 8, 8, 40) for k in range(10)] for n in range(30)}
    content = coco_json(images, [(id, f"class{id}") for id in range(1, 381)])
    for seed, name in enumerate(images):
        put(tmp_path / "source" / name, picture(seed))
    put(tmp_path / "source/labels.json", content)
    out = build(recipe_of("split={test: 1}"), tmp_path / "source", out=tmp_path / "out").out
    found = [one | {"score": 1} for one in json.loads((out / "annotations/test.json").read_text())["annotations"]]
    evaluate(out, predictions=put(tmp_path / "p.json", found), resamples=1)  # which loads the kernels
    tracemalloc.start()
    results = evaluate(out, predictions=tmp_path / "p.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # every class's resamples would be 200 MB
    [note] = (note for note in results["notes"] if "no boxes" in note)
    assert note.startswith("The 80 classes class301, ")
