"""Scoring a dataset as it is, against pycocotools and against a build of the same data."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from typer.testing import CliRunner

import weathersyn
from tests.helpers import coco_json, exif, hashes, picture, put, street, voc_xml
from weathersyn import Sample, WeathersynError, evaluate
from weathersyn.cli import app
from weathersyn.datasets.grouping import group_images
from weathersyn.detectors.inference import functions
from weathersyn.detectors.training.data import load_training_data

PERSON = (10, 8, 30, 56)
TAGS = ["clear"] * 12 + ["rainy"] * 8 + ["snowy"] * 6 + ["overcast"] * 3 + ["undefined", None]


def exact(image):
    return [(*PERSON, 0.9, "person"), (40, 30, 90, 60, 0.8, "car")]


def shaky(image):
    """Depends on the pixels, so that it scores otherwise on an image that is read otherwise."""
    rng = np.random.default_rng(int(image[:20, :30].sum()))
    return [(*(np.array(box[:4]) + rng.uniform(-6, 6, 4)), rng.random(), box[5]) for box in exact(image) * 2]


def scores(results, key="map"):
    [model] = results["models"].values()
    return {name: own[key] for name, own in model["conditions"].items()}


@pytest.fixture
def bdd(tmp_path):
    """As the download is laid out, with four train frames and a val split of the `TAGS`."""
    root, corners = tmp_path / "bdd100k", dict(zip(("x1", "y1", "x2", "y2"), PERSON, strict=True))
    for split, tags, first in ("train", ["foggy"] * 4, 100), ("val", TAGS, 0):
        frames = []
        for seed, weather in enumerate(tags, first):
            name = f"{seed * 7919 % 4096:03x}-{seed * 31:04x}b.jpg"
            put(root / "images/100k" / split / name, picture(seed))
            attributes = {"timeofday": "night" if seed % 4 == 3 else "daytime", "scene": "highway"}
            attributes |= {"weather": weather} if weather else {}
            frames.append({"name": name, "attributes": attributes, "labels": [{"category": "car", "box2d": corners}]})
        put(root / f"labels/det_20/det_{split}.json", frames)
    return root


def car(image):
    return [(*box[:5], "car") for box in shaky(image) if box[5] == "person"]


def test_tags_are_conditions_and_the_clear_one_is_the_baseline(bdd, tmp_path):
    before = hashes(bdd)
    results = evaluate(bdd, car, by="weather", out=tmp_path / "results", resamples=200)
    sizes = {name: one.images for name, one in results.conditions.items()}
    assert sizes == {"clear": 12, "overcast": 3, "rainy": 8, "snowy": 6, "undefined": 1, "untagged": 1}
    assert (results["clear"], results["splits"], results["bad_weather"]) == ("clear", ["val"], ["rainy", "snowy"])
    model, own = results.models["car"], scores(results)
    assert model.means["real"].map == pytest.approx((own["rainy"] + own["snowy"]) / 2)
    assert model.means["gap"].map == pytest.approx(own["clear"] - model.means["real"].map)
    assert model.conditions["rainy"].gap.map == pytest.approx(own["clear"] - own["rainy"])
    assert (model.conditions["clear"].gap, model.conditions["rainy"].drop) == (None, None)
    assert "31 in val were scored, and not the 4 in train" in results.notes[0]
    assert "Gaps from the baseline" in (tmp_path / "results/report.html").read_text()
    assert weathersyn.load_results(tmp_path / "results") == results
    assert hashes(bdd) == before


def test_a_gap_is_unpaired(tmp_path):
    """Half of each folder's people are found. Paired, the gap would be zero in every bootstrap sample."""
    for folder, first in ("clear", 0), ("fog", 100):
        street(tmp_path / folder, 40, first, boxes=[("person", *PERSON)])
    found = [
        {"file_name": f"s{seed:03d}.jpg", "category_id": 1, "bbox": [10, 8, 20, 48], "score": 0.9}
        for seed in (*range(20), *range(100, 120))
    ]
    file = put(tmp_path.with_name(f"{tmp_path.name}.json"), found)
    [model] = evaluate(tmp_path, predictions=file, by="folder").models.values()
    reach = 1.96 * np.sqrt(2 * 0.25 / 40)
    assert model.conditions["fog"].gap.recall_ci == pytest.approx((-reach, reach), abs=0.04)


def test_several_attributes_on_the_command_line(bdd, tmp_path):
    model = put(tmp_path / "model.py", f"def car(image):\n    return [(*{PERSON}, 0.9, 'car')]\n")
    arguments = [f"{bdd}/labels/det_20/det_val.json", "--images", f"{bdd}/images/100k/val", "--format", "bdd"]
    arguments += ["--by", "weather", "--by", "timeofday", "--model", f"{model}:car", "--out", f"{tmp_path}/results"]
    printed = CliRunner().invoke(app, ["eval", *arguments, "--resamples", "5"], catch_exceptions=False).output
    results = weathersyn.load_results(tmp_path / "results")
    assert results["clear"] == "clear+daytime"
    assert "clear+night" in results["bad_weather"]
    assert "mAP50 under clear+daytime" in printed
    assert (tmp_path / "results/report.html").read_text().count("data:image/jpeg") >= len(results.conditions)


@pytest.mark.parametrize(
    ("names", "by", "baseline", "bad"),
    [
        (["Fog/a.jpg", "Rain/a.jpg"], ["folder"], None, ["Fog", "Rain"]),
        (["images/test/Clear/a.jpg", "images/val2017/fog/a.jpg", "b.jpg"], ["folder"], "Clear", ["fog"]),
        (["road_clear/images/a.jpg", "road_night/images/a.jpg"], ["folder"], "road_clear", ["road_night"]),
        (["rgb/fog/val/ride1/a.jpg", "rgb/night/val/ride2/a.jpg"], ["folder"], None, ["fog", "night"]),
        (["clear_night/a.jpg", "rainy_day/a.jpg"], ["folder"], None, ["clear_night", "rainy_day"]),
        (["cloudy/a.jpg", "cloudy/b.jpg", "sunny/a.jpg", "haze/a.jpg"], ["folder"], "sunny", ["haze"]),
        (["day/rain/a.jpg", "night/rain/a.jpg"], ["folder", "subfolder"], None, ["day+rain", "night+rain"]),
        (["day/rome/a.jpg", "night/rome/a.jpg"], ["folder", "subfolder"], "day+rome", ["night+rome"]),
    ],
)
def test_folders_name_conditions(names, by, baseline, bad):
    grouping = group_images([Sample(name, None, 1, 1, []) for name in names], by)
    assert (grouping.baseline, grouping.bad_weather) == (baseline, bad)


def test_values_of_any_type_and_a_baseline_by_name():
    values = [["wet", "fog"], "Dry", "dry", [], True, 3]
    grouping = group_images([Sample("a", None, 1, 1, [], attributes={"tag": v}) for v in values], ["tag"], "FOG+wet")
    assert grouping.members == {"fog+wet": [0], "Dry": [1, 2], "tag=3": [5], "tag=True": [4], "untagged": [3]}
    assert grouping.bad_weather == ["tag=3", "tag=True"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "wether"}, "Did you mean 'weather'. The images have timeofday, scene, weather"),
        ({"by": "weather", "baseline": "sunny"}, "`baseline`: unknown condition 'sunny'"),
        ({"baseline": "clear"}, "needs `by`"),
        ({"by": "subfolder"}, "lie in no subfolder"),
        ({"split": "test"}, "has no test split. It has train, val"),
        ({"split": "valid"}, "Did you mean 'val'"),
    ],
)
def test_mistakes_name_the_choices(bdd, options, message):
    with pytest.raises(WeathersynError, match=message):
        evaluate(bdd, car, **options)


def test_train_images_are_scored_only_when_asked_for(bdd, tmp_path):
    assert evaluate(bdd, car, split="all", resamples=1).conditions["all"].images == len(TAGS) + 4
    with pytest.raises(WeathersynError, match="only a train split"):
        evaluate(bdd / "labels/det_20/det_train.json", car)
    results = evaluate(bdd, car, split="train", resamples=1, out=tmp_path / "results")
    assert (results.conditions["all"].images, results["clear"], results.models["car"].means) == (4, None, {})


def test_val_chooses_the_threshold_unless_it_is_scored(tmp_path):
    for index, folder in enumerate(("clear/test", "clear/val", "haze")):
        street(tmp_path / folder, 3, 10 * index)

    def summary(split):
        results = evaluate(tmp_path, exact, by="folder", split=split, resamples=1)
        return {n: one.images for n, one in results.conditions.items()}, results["models"]["exact"]["threshold_from"]

    assert summary(None) == ({"clear": 3}, "val")
    assert summary("test,none") == ({"clear": 3, "haze": 3}, "val")
    assert summary("all") == ({"clear": 6, "haze": 3}, "default")


def test_results_stay_out_of_the_source_and_a_build_takes_no_attribute(bdd, dataset):
    with pytest.raises(WeathersynError, match="never written to"):
        evaluate(bdd, car, out=bdd / "results")
    with pytest.raises(WeathersynError, match="no boxes to score against"):
        evaluate(dataset / "images/test/fog", exact)
    with pytest.raises(WeathersynError, match="`by` is for a dataset that was not built"):
        evaluate(dataset, exact, by="weather")


def test_scores_and_intervals_are_those_of_a_build(tmp_path):
    root = tmp_path / "dawn"
    for folder, first in ("Fog", 0), ("Rain", 20):
        street(root / folder, 12, first)
    put(root / "Fog/JPEGImages/s000.jpg", picture(0), exif=exif(2))
    put(root / "Fog/JPEGImages/s001.jpg", Image.fromarray(picture(1)).convert("CMYK"))
    put(root / "Fog/JPEGImages/s002.jpg", (root / "Fog/JPEGImages/s002.jpg").read_bytes()[:700])
    put(root / "Rain/Annotations/s020.xml", voc_xml([("person", *PERSON)], extra="<difficult>1</difficult>"))
    put(root / "Rain/Annotations/s021.xml", voc_xml([("person", *PERSON)] * 2))
    recipe = {"conditions": {name: {"path": root / name} for name in ("Fog", "Rain")}, "output": {"format": "png"}}
    built = evaluate(weathersyn.build(recipe, out=tmp_path / "built"), shaky, resamples=50)
    results = evaluate(root, shaky, by="folder", resamples=50)
    assert results["conditions"] == built["conditions"]
    pictures = dict.fromkeys(("frame", "missed"))  # which name files, and a build renames those
    for name, own in results["models"]["shaky"]["conditions"].items():
        assert own | pictures == built["models"]["shaky"]["conditions"][name] | pictures
    assert 0 < scores(results)["Fog"] < 1
    assert any(note.startswith("1 of the images cannot be used") for note in results.notes)


@pytest.fixture
def coco(tmp_path):
    """Ids with gaps, a crowd, and image ids that the train split uses too."""
    root, boxes = tmp_path / "coco", [(7, 10, 8, 20, 48), (3, 40, 30, 50, 30)]
    for split, first, count in ("train", 100, 3), ("val", 0, 10):
        content = coco_json({f"p{first + n}x.jpg": boxes for n in range(count)}, ((7, "person"), (3, "car")))
        for image in content["images"]:
            put(root / split / image["file_name"], picture(first + image["id"]))
            image.update(id=50 - 3 * image["id"], weather="rain" if image["id"] % 2 else "clear")
        for id, one in enumerate(content["annotations"], 1):
            one.update(
                id=id, image_id=50 - 3 * one["image_id"], iscrowd=int(id == 4), area=np.prod(one["bbox"][2:]).item()
            )
        put(root / f"annotations/instances_{split}.json", content | {"info": {}})
    return root


def test_a_coco_sources_own_ids_score_as_in_pycocotools(coco, tmp_path):
    rows = weathersyn.predict(coco, shaky).results
    bare = [{key: row[key] for key in ("image_id", "category_id", "bbox", "score")} for row in rows]
    results = evaluate(coco, predictions=put(tmp_path / "bare.json", bare), by="weather", resamples=1)
    truth = COCO(coco / "annotations/instances_val.json")
    for name, score in scores(results).items():
        oracle = COCOeval(truth, truth.loadRes(json.loads(json.dumps(bare))), "bbox")
        oracle.params.imgIds = [id for id, image in truth.imgs.items() if image["weather"] == name]
        oracle.evaluate(), oracle.accumulate(), oracle.summarize()
        assert 0 < score == pytest.approx(oracle.stats[0], abs=1e-9)
    assert scores(evaluate(coco, shaky, by="weather", resamples=1)) == scores(results)
    with pytest.raises(WeathersynError, match=r"image 50 could be .* or"):
        evaluate(coco, predictions=tmp_path / "bare.json", split="all")


def test_a_results_file_needs_no_images_and_a_model_does(coco, tmp_path):
    labels = put(tmp_path / "alone/val.json", (coco / "annotations/instances_val.json").read_bytes())
    file = weathersyn.predict(coco, shaky, out=tmp_path / "found.json").out
    assert scores(evaluate(labels, predictions=file, resamples=1)) == scores(evaluate(coco, shaky, resamples=1))
    with pytest.raises(WeathersynError, match="a model needs the images"):
        evaluate(labels, shaky)


def test_namesakes_are_told_apart_by_their_folders(tmp_path):
    root = tmp_path / "source"
    for seed, folder in enumerate(("Fog", "Rain")):
        put(root / folder / "a.jpg", picture(seed))
        put(root / folder / "a.xml", voc_xml([("person", *PERSON)]))

    def scored(file_name):
        row = {"file_name": file_name, "category_id": 1, "bbox": [10, 8, 20, 48], "score": 1}
        return scores(evaluate(root, predictions=put(tmp_path / "found.json", [row]), by="folder", resamples=1))

    assert scored("C:\\data\\Rain\\a.jpg") == pytest.approx({"Fog": 0, "Rain": 1})
    with pytest.raises(WeathersynError, match=r"could be Fog/a\.jpg or Rain/a\.jpg"):
        scored("a.jpg")
    with pytest.raises(WeathersynError, match=r"'b\.jpg' is not in"):
        scored("b.jpg")


def test_detections_on_other_splits_are_passed_over(bdd, tmp_path):
    every = weathersyn.predict(bdd, car, split="all", out=tmp_path / "all.json").out
    assert scores(evaluate(bdd, predictions=every, resamples=1)) == scores(evaluate(bdd, car, resamples=1))
    train = weathersyn.predict(bdd, car, split="train", out=tmp_path / "train.json").out
    with pytest.raises(WeathersynError, match="on images that are not scored"):
        evaluate(bdd, predictions=train)


def test_a_model_is_refused_on_what_it_has_seen_and_on_copies_of_that(dataset, tmp_path, monkeypatch):
    seen = {key: " ".join(words) for key, words in load_training_data(dataset).seen().items()}
    monkeypatch.setattr(functions._Function, "facts", lambda self, image: seen)
    source = dataset.with_name("source")
    with pytest.raises(WeathersynError, match="trained or validated on 8 of the 20 test scenes"):
        evaluate(source, exact)
    assert "has seen 8 of the test scenes" in evaluate(source, exact, allow_leaks=True, resamples=1).notes[-1]
    copies = street(tmp_path / "copies", 20)
    for path in copies.glob("JPEGImages/*"):
        put(path, Image.open(path).copy(), quality=70)
    with pytest.raises(WeathersynError, match="8 of the 20 test scenes"):
        evaluate(copies, exact)
    assert not any("not checked" in note for note in evaluate(street(tmp_path / "new", 5, 500), exact).notes)


def test_a_dataset_in_memory_is_scored_and_left_alone(tmp_path):
    dataset = weathersyn.read_dataset(street(tmp_path / "source", 4))
    for index, sample in enumerate(dataset.samples):
        sample.attributes["camera"] = "front" if index else "rear"
        sample.boxes[0].attributes = {"difficult": True}
    results = evaluate(dataset, exact, by="camera", baseline="front", resamples=1)
    assert {name: one.boxes for name, one in results.conditions.items()} == {"front": 3, "rear": 1}
    assert not any(box.ignore for sample in dataset.samples for box in sample.boxes)


def test_dawn_by_its_folders(real_data, tmp_path):
    labels = weathersyn.read_dataset(real_data / "dawn")
    rows = [
        {"file_name": sample.name, "category_name": box.label, "category_id": labels.classes.index(box.label)}
        | {"bbox": [box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0], "score": 1}
        for sample in labels.samples
        for box in sample.boxes
    ]
    results = evaluate(real_data / "dawn", predictions=put(tmp_path / "truth.json", rows), by="folder", resamples=1)
    assert scores(results, "map50") == pytest.approx(dict.fromkeys(("Fog", "Rain", "Sand", "Snow"), 1), abs=0.02)
    assert sum(one.images for one in results.conditions.values()) == 212
