"""Writing a model's detections, as results and as labels."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from typer.testing import CliRunner

import weathersyn
from tests.evaluation.test_unbuilt import exact, scores, shaky
from tests.helpers import boxes_by_image, exif, hashes, picture, put, street
from weathersyn import WeathersynError, evaluate, predict
from weathersyn.cli import app


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(("a.jpg", "trip/a.jpg", "train/b.png")):
        put(tmp_path / "photos" / name, picture(seed))
    return tmp_path / "photos"


def conditions(results):
    [model] = results["models"].values()
    return model["conditions"]


def test_a_builds_results_have_its_ids_and_score_as_the_model_does(dataset, tmp_path):
    file = predict(dataset, shaky, out=tmp_path / "new/found.json").out
    truth = COCO(dataset / "annotations/test.json")
    found = truth.loadRes(str(file)).anns.values()
    assert {(one["image_id"], one["file_name"]) for one in found} == {
        (i, v["file_name"]) for i, v in truth.imgs.items()
    }
    direct = evaluate(dataset, shaky, resamples=20)
    for key in "map", "map50", "map_ci":
        assert scores(evaluate(dataset, predictions=file, resamples=20), key) == scores(direct, key)
    with_val = predict(dataset, shaky, split="test,val", out=tmp_path / "both.json").out
    assert conditions(evaluate(dataset, predictions=with_val, resamples=20)) == conditions(direct)


@pytest.mark.parametrize("class_map", [["walker=person", "van=car"], ["walker,van=person,car"]])
def test_a_class_map_round_trips(dataset, tmp_path, class_map):
    def renamed(image):
        return [(*box[:5], {"person": "walker", "car": "van"}[box[5]]) for box in shaky(image)]

    file = predict(dataset, renamed, class_map=class_map, out=tmp_path / "found.json").out
    direct = evaluate(dataset, renamed, class_map=class_map, resamples=1)
    assert scores(evaluate(dataset, predictions=file, class_map=class_map, resamples=1)) == scores(direct)
    with pytest.raises(WeathersynError, match="has no class for person, car"):
        predict(dataset, renamed)


def test_rows_on_photos_name_their_file_and_class(photos, tmp_path):
    put(photos / "broken.jpg", (photos / "a.jpg").read_bytes()[:700])
    done = predict(photos, exact, out=tmp_path / "found.json", confidence=0.85, class_map={"person": "walker"})
    rows = json.loads(done.out.read_text())
    assert rows == done.results
    assert [(row["image_id"], row["file_name"]) for row in rows] == [
        (1, "a.jpg"),
        (3, "train/b.png"),
        (4, "trip/a.jpg"),
    ]
    assert {(row["category_name"], *row["bbox"]) for row in rows} == {("walker", 10, 8, 20, 48)}
    assert "broken.jpg" in done.notes[0]


def test_results_on_bare_photos_are_matched_to_labels_by_name(tmp_path):
    source = street(tmp_path / "source", 4)
    file = predict(source / "JPEGImages", shaky, out=tmp_path / "found.json").out
    assert scores(evaluate(source, predictions=file, resamples=1)) == scores(evaluate(source, shaky, resamples=1))


def test_one_turned_photo_is_seen_upright(tmp_path):
    seen = []
    path = put(tmp_path / "a.png", picture(0), exif=exif(6))
    assert predict(path, lambda image: seen.append(image) or [], out=tmp_path / "found.json").results == []
    np.testing.assert_array_equal(seen[-1], np.rot90(picture(0), -1))
    assert json.loads((tmp_path / "found.json").read_text()) == []


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_a_model_labelled_dataset_reads_back_and_stays_marked(photos, tmp_path, to):
    def unsure(image):
        return [*exact(image), (0, 0, 9, 9, 0.2, "car")]

    out = predict(photos, unsure, out=tmp_path / "labelled", to=to).out
    boxes = boxes_by_image(weathersyn.read_dataset(out))
    assert list(boxes.values()) == [[("person", 10, 8, 30, 56), ("car", 40, 30, 90, 60)]] * 3
    again = weathersyn.convert(out, tmp_path / "again", to="voc").out
    assert "detections of unsure from a confidence of 0.25" in (again / "MODEL_LABELLED.md").read_text()
    assert any("model-labelled" in note for note in evaluate(again, exact, split="all", resamples=1).notes)


def test_a_labelled_source_keeps_its_splits_and_loses_its_boxes(dataset, tmp_path):
    out = predict(dataset, exact, out=tmp_path / "labelled", to="coco", classes=["car"]).out
    written = weathersyn.read_dataset(out)
    assert (written.classes, {sample.split for sample in written.samples}) == (["car"], {"train", "val", "test"})
    assert {box["attributes"]["score"] for box in COCO(out / "annotations/test.json").anns.values()} == {0.8}


def test_no_file_of_the_users_is_lost(photos, dataset, tmp_path):
    own, converted = put(tmp_path / "own.json", "mine"), tmp_path / "converted"
    weathersyn.convert(street(tmp_path / "source", 2), converted, to="yolo")
    labelled = predict(photos, exact, out=tmp_path / "labelled", to="yolo").out
    predict(photos, exact, out=labelled, to="yolo")
    put(labelled / "labels/train/b.txt", "0 0.5 0.5 0.1 0.1\n")
    before = hashes(tmp_path), hashes(dataset)
    for source, options, message in [
        (photos, {"out": own}, "exists already"),
        (photos, {"out": photos / "found.json", "overwrite": True}, "never written to"),
        (photos, {"out": photos / "labelled", "to": "voc"}, "never written to"),
        (dataset, {"out": dataset / "annotations/test.json", "overwrite": True}, "never written to"),
        (photos, {"out": tmp_path / "source", "to": "voc", "overwrite": True}, "did not write"),
        (photos, {"out": converted, "to": "yolo"}, "holds weathersyn's converted dataset"),
        (photos, {"out": labelled, "to": "yolo"}, "were edited"),
    ]:
        with pytest.raises(WeathersynError, match=message):
            predict(source, exact, **options)
    assert (hashes(tmp_path), hashes(dataset)) == before
    assert len(json.loads(predict(photos, exact, out=own, overwrite=True).out.read_text())) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "found"}, "expected a .json file"),
        ({"out": "found.json", "to": "yolo"}, "must name a folder"),
        ({"out": "found", "to": "yollo"}, "Did you mean 'yolo'"),
        ({"confidence": 25}, "from 0 to 1"),
        ({"class_map": "persn=walker"}, "Did you mean 'person'"),
        ({"classes": ["bus"]}, "unknown class 'bus'"),
    ],
)
def test_mistakes_are_named(photos, options, message):
    def known(image):
        return exact(image)

    known.classes = ["person", "car"]
    with pytest.raises(WeathersynError, match=message):
        predict(photos, known, **options)


def test_the_command(photos, tmp_path):
    model = put(tmp_path / "model.py", "def find(image):\n    return [(10, 8, 30, 56, 0.9, 'person')]\n")
    arguments = ["predict", str(photos), "--model", f"{model}:find", "--out", f"{tmp_path}/out", "--to", "YOLO"]
    assert "Wrote 3 model-labelled boxes of 3 images" in CliRunner().invoke(app, arguments).output
    assert "model-labelled" in (tmp_path / "out/data.yaml").read_text()
    assert "expected one model" in str(CliRunner().invoke(app, [*arguments, "--model", "other.pt"]).exception)
