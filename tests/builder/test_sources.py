"""Recipes over several sources, filters, and real weather."""

import json
from collections import Counter

import pytest

from tests.datasets.layouts import driving, general
from tests.helpers import coco_json, corners, kinds, manifest, picture, put, put_images, put_labelled, street
from weathersyn import build, load_recipe, read_dataset
from weathersyn.errors import WeathersynError


@pytest.fixture
def run(tmp_path):
    """Build a recipe's text in `tmp_path`, and return the result and the manifest."""

    def run(text, source=None):
        text += "" if "conditions:" in text else "\nconditions: {clear: []}"
        built = build(put(tmp_path / "recipe.yaml", text), source and tmp_path / source, out=tmp_path / "out")
        return built, manifest(tmp_path / "out")

    return run


def count(lines, *keys):
    return Counter(tuple(line.get(key) for key in keys) for line in lines)


def test_a_training_mix_under_one_class_map(run, tmp_path):
    driving.detrac(tmp_path / "detrac")
    driving.kitti(tmp_path / "kitti")
    driving.bdd_2020(tmp_path / "bdd")
    _, lines = run("""
classes: {pedestrian: [person], vehicle: [car, van, truck]}
sources:
  detrac: {path: detrac, split: train, frame_step: 2}
  kitti: {path: kitti, split: train}
  bdd_day: {path: bdd/labels/det_20, images: bdd/images/100k, where: {timeofday: daytime}}
""")
    assert count(lines, "source_name", "split") == {
        ("detrac", "train"): 3,
        ("kitti", "train"): 2,
        ("bdd_day", "train"): 1,
        ("bdd_day", "val"): 1,
        ("bdd_day", "test"): 1,
    }
    written = read_dataset(tmp_path / "out")
    assert written.classes == ["pedestrian", "vehicle"]
    assert Counter(b.label for s in written.samples for b in s.boxes if not b.ignore) == {"vehicle": 5, "pedestrian": 2}


def test_val_comes_from_train_when_the_recipe_places_every_source(run, tmp_path):
    street(tmp_path / "a", 10)
    street(tmp_path / "b", 3, first=9)
    built, lines = run("sources: {a: {path: a, split: train}, b: {path: b, split: test}}")
    assert count(lines, "source_name", "split") == {("a", "train"): 8, ("a", "val"): 1, ("b", "test"): 3}
    assert [(p.kind, p.file) for p in built.problems] == [("leak", "a:/JPEGImages/s009.jpg")]


def test_sources_without_a_class_map_pool_their_classes_and_keep_namesakes(run, tmp_path):
    street(tmp_path / "a", 1, boxes=[("Person", 1, 1, 9, 9)])
    street(tmp_path / "b", 1, boxes=[("person", 1, 1, 9, 9), ("dog", 2, 2, 9, 9)])
    run("split: {test: 1}\nsources: {b: {path: b}}", "a")
    written = read_dataset(tmp_path / "out")
    assert (written.classes, sorted(len(s.boxes) for s in written.samples)) == (["Person", "dog"], [1, 2])


def test_a_grouping_for_one_source_leaves_anothers_sequences_whole(run, tmp_path):
    street(tmp_path / "main", 1)
    driving.detrac(tmp_path / "detrac")
    for seed in range(4):
        rules = f"seed: {seed}\nsplit: {{train: 0.5, test: 0.5}}\ngroup_by: {{pattern: 's(\\d+)'}}"
        _, lines = run(f"{rules}\nsources: {{detrac: {{path: detrac}}}}", "main")
        assert len({(line["source"].split("/")[1], line["split"]) for line in lines}) == 4


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("where: {timeofday: Night}", {"b1-01"}),
        ("where: {weather: [clear, snowy], split: val}", {"b1-02"}),
        ("with_class: [Car]", {"b1-02"}),
        ("with_class: pedestrian, where: {scene: highway}", {"0a-01"}),
    ],
)
def test_filters(run, tmp_path, rule, kept):
    driving.bdd_2020(tmp_path / "bdd")
    built, lines = run(f"filter: {{{rule}}}", "bdd")
    assert {line["source"][-9:-4] for line in lines} == kept
    assert kinds(built).count("not selected") == 4 - len(kept)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filter: {where: {time_of_day: night}}", "Did you mean 'timeofday'"),
        ("filter: {where: {timeofday: nite}}", "unknown value of 'timeofday'"),
        ("classes: [car]\nfilter: {where: {timeofday: night, weather: clear}}", "timeofday and weather together"),
        ("filter: {with_class: walker}", "unknown class 'walker'"),
        ("filter: {with_class: truck}", "holds no truck"),
        ("conditions: {clear: [], wet: {path: nowhere}}", "nowhere: no such file"),
        ("conditions: {clear: [], wet: {path: bdd/images/10k}}\nclasses: [car]", "no box is of the classes car"),
    ],
)
def test_a_selection_that_cannot_work_says_why(run, tmp_path, text, message):
    driving.bdd_2020(tmp_path / "bdd")
    with pytest.raises(WeathersynError, match=message):
        run(text, "bdd")


def test_boxes_become_ignore_regions_by_attribute(run, tmp_path):
    driving.ecp(tmp_path / "ecp")
    run("split: {test: 1}\nignore_where: {occlusion: [0.4, 0.8]}\nfilter: {with_class: rider}", "ecp")
    (sample,) = read_dataset(tmp_path / "out").samples
    assert [box.label for box in sample.boxes if not box.ignore] == ["rider"]


def test_real_weather_is_mapped_marked_and_only_in_test(run, tmp_path):
    street(tmp_path / "main/train", 10)
    street(tmp_path / "main/test", 2, first=10)
    street(tmp_path / "fog/train", 3, first=20, boxes=[("Walker", 1, 1, 9, 9), ("dog", 2, 2, 9, 9)])
    street(tmp_path / "fog/val", 1, boxes=[])  # the first training image again
    built, lines = run("classes: {person: [walker]}\nconditions: {clear: [], dark: [night], fog: {path: fog}}", "main")
    assert {key: n for key, n in count(lines, "condition", "split", "real").items() if key[0] != "dark"} == {
        ("clear", "train", False): 8,
        ("clear", "val", False): 1,
        ("clear", "test", False): 2,
        ("fog", "test", True): 4,
    }
    assert [p.file for p in built.problems if p.kind == "leak"] == ["train/JPEGImages/s000.jpg"]
    content = json.loads((tmp_path / "out/annotations/test_fog.json").read_text())
    assert [image["attributes"]["real"] for image in content["images"]] == [True] * 4
    assert [(a["category_id"], a["bbox"]) for a in content["annotations"]] == [(1, [1, 1, 8, 8])] * 3
    assert (tmp_path / "out/data_fog.yaml").is_file()


def test_real_weather_from_the_sources_own_frames(run, tmp_path):
    driving.bdd_2018(tmp_path / "bdd")
    text = "filter: {where: {timeofday: daytime}}\nconditions: {clear: [], night: {where: {timeofday: night}}}"
    tested = {(line["condition"], line["source"][-9:-4]) for line in run(text, "bdd")[1] if line["split"] == "test"}
    assert tested == {("clear", "b1-02"), ("night", "b1-01")}


def test_dawn_and_real_night_beside_clear_weather(run, real_data):
    folders = {name.lower(): real_data / "dawn" / name for name in ("Fog", "Rain", "Sand", "Snow")}
    folders["night"] = real_data / "road_night"
    conditions = "".join(f"  {name}: {{path: '{path}'}}\n" for name, path in folders.items())
    settings = "classes: {pedestrian: [person], vehicle: [car, bus, truck]}\noutput: {max_size: 64}"
    _, lines = run(
        f"{settings}\nfilter: {{max_images: 40}}\nconditions:\n  clear: []\n{conditions}", real_data / "road_clear"
    )
    real = count([line for line in lines if line["real"]], "condition", "split")
    assert real == {(name, "test"): len(list(path.rglob("*.jpg"))) for name, path in folders.items()}
    assert len(lines) == 40 + 212 + 214


def built_boxes(out):
    return [
        (sample.split, [(*box, mark.ignore) for box, mark in zip(corners(sample), sample.boxes, strict=True)])
        for sample in read_dataset(out).samples
    ]


def test_rtts_pedestrian(tmp_path):
    general.rtts(tmp_path / "RTTS")
    build("rtts-pedestrian", tmp_path / "RTTS", out=tmp_path / "out")
    assert built_boxes(tmp_path / "out") == [("test", [("pedestrian", 12, 8, 36, 56, False)])]
    assert count(manifest(tmp_path / "out"), "condition", "real") == {("real_fog", True): 1}


@pytest.mark.parametrize("layout", [driving.bdd_2018, driving.bdd_2020])
def test_bdd_pedestrian(tmp_path, layout):
    layout(tmp_path / "bdd")
    build("bdd-pedestrian", tmp_path / "bdd", out=tmp_path / "out")
    person, region = ("pedestrian", 12, 8, 36, 56.5, False), ("pedestrian", 1, 2, 9, 20, True)
    assert built_boxes(tmp_path / "out") == [("test", [person]), ("test", [person, region])]


def test_caltech_takes_every_fifteenth_frame_with_a_pedestrian_and_splits_by_video(tmp_path):
    person, group = (1, [12, 8, 24, 48], [], 0), (2, [60, 2, 30, 10], [], 0)
    frames = {13: [person], 14: [person], 29: [person, group], 44: [group]}
    for video in range(10):
        driving.put_vbb(tmp_path / f"source/annotations/set0{video}/V000.vbb", 45, ["person", "people"], frames)
        put_images(tmp_path / "source/images", *(f"set0{video}_V000_I{frame:05d}.jpg" for frame in frames))
    build("caltech", tmp_path / "source", out=tmp_path / "out")
    lines = manifest(tmp_path / "out")
    assert Counter(line["source"][-6:-4] for line in lines) == {"14": 10, "29": 10}
    videos = {(line["source"][:12], line["split"]) for line in lines}
    assert Counter(split for _, split in videos) == {"train": 7, "val": 2, "test": 1}
    assert (
        build(load_recipe("caltech", ["filter.max_images=12"]), tmp_path / "source", out=tmp_path / "out").images == 12
    )


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("sources: {more: {path: photos, split: train}}", "labelled"),
        ("conditions: {clear: [], wet: {path: photos}}", "labelled"),
        ("conditions: {clear: [], wet: {path: labelled}}", "photos"),
    ],
)
def test_a_source_without_labels_does_not_join_labelled_ones(run, tmp_path, text, source):
    street(tmp_path / "labelled", 10)
    put_images(tmp_path / "photos", "a.jpg", "b.jpg")
    with pytest.raises(WeathersynError, match="photos has no labels"):
        run(text, source)
    assert run("", "photos")[0].images == 2
    assert run("classes: [car]\nsources: {empty: {path: photos, background: true}}", "labelled")[0].images == 12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("classes: {vehicle: [car, truk]}", "classes: unknown source class 'truk'. Did you mean 'truck'"),
        ("classes: {car: [truk]}", "'truk'. Did you mean 'truck'"),
        ("classes: [car, truk]", "'truk'. Did you mean 'truck'"),
        ("classes: {vehicle: [car, zebra]}", "'zebra'"),
        ("classes: [car]\nignore: {car: [truk]}", "ignore: unknown source class 'truk'"),
    ],
)
def test_a_class_name_that_the_source_lacks_is_an_error(run, tmp_path, text, message):
    street(tmp_path / "source", 4, boxes=[("car", 1, 1, 9, 9), ("truck", 20, 20, 40, 40)])
    with pytest.raises(WeathersynError, match=message):
        run(text, "source")
    assert run(f"{text}\noptional_classes: [truk, zebra]", "source")[0].images == 4


def test_clear_holds_no_frame_of_real_weather(run, tmp_path):
    tags = [("daytime", "clear"), ("night", "clear"), ("daytime", "rainy")] * 4
    content = coco_json({f"{number}.jpg": [(1, 1, 1, 9, 9)] for number in range(12)})
    for image, (time, weather) in zip(content["images"], tags, strict=True):
        image["attributes"] = {"timeofday": time, "weather": weather}
        put_images(tmp_path / "source", image["file_name"])
    put(tmp_path / "source/labels.json", content)
    _, lines = run("conditions: {clear: [], night: {where: {timeofday: night}}}", "source")
    assert Counter((line["condition"], *tags[int(line["source"][:-4])]) for line in lines) == {
        ("clear", "daytime", "clear"): 4,
        ("night", "night", "clear"): 4,
    }


def test_labels_that_name_other_images_say_so(run, tmp_path):
    put_images(tmp_path / "source", "0001.jpg")
    put(tmp_path / "source/labels.json", coco_json({"frame_0001.png": [(1, 1, 1, 9, 9)]}))
    with pytest.raises(WeathersynError, match=r"they name 'frame_0001\.png', while .* like '0001\.jpg'"):
        run("", "source")


def test_a_rebuild_notices_a_configuration_above_the_source(run, tmp_path):
    put_labelled(tmp_path / "data/train", {f"{number}.jpg": picture(number) for number in range(5)})
    (tmp_path / "data/train/classes.txt").unlink()
    for name in "person", "walker":
        put(tmp_path / "data/data.yaml", f"train: train/images\nnames: [{name}]\n")
        assert list(run("", "data/train")[0].counts[0].boxes) == [name]
