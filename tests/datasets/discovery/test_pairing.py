"""A label reaches its own image or none, never a namesake."""

import pytest

from tests.datasets.layouts import driving
from tests.datasets.layouts.base import PERSON, PERSON_ROW
from tests.helpers import boxes_by_image, coco_json, kinds, put, put_images, splits_by_image, voc_xml
from weathersyn import read_dataset
from weathersyn.datasets import image_index as pairing
from weathersyn.errors import WeathersynError


def paired(root):
    """For each image, the label file or name that reached it, which the tests use as its class."""
    return {sample.name: sample.boxes[0].label for sample in read_dataset(root).samples if sample.boxes}


def put_voc(root, *files):
    for file in files:
        put(root / f"{file}.xml", voc_xml([(file, 1, 1, 9, 9)]))


def put_coco(root, file, *names):
    images = {name: [(id, 1, 1, 8, 8)] for id, name in enumerate(names)}
    put(root / file, coco_json(images, [(id, f"{file} {name}") for id, name in enumerate(names)]))


@pytest.mark.parametrize(
    ("pairs", "lone_labels", "lone_images"),
    [
        ({"images/a/1.jpg": "labels/a/1", "images/b/1.jpg": "labels/b/1"}, [], []),
        ({"a/1.jpg": "a/1", "a/b/1.jpg": "a/b/1", "1.jpg": "1"}, [], []),
        ({"images/train/1.jpg": "labels/train/1", "images/valid/1.jpg": "labels/val/1"}, [], []),
        ({"pics/a/1.jpg": "boxes/a/1", "pics/b/1.jpg": "boxes/b/1"}, ["boxes/c/1"], ["pics/d/1.jpg"]),
        ({"images/c/1.jpg": "labels/c/1"}, ["labels/a/1", "labels/a/2"], ["images/b/1.jpg", "images/b/2.jpg"]),
        ({"images/a/1.jpg": "labels/a/1", "images/b/1.jpg": "labels/b/1"}, ["labels/a/2"], ["images/b/2.jpg"]),
        ({"images/b/1.jpg": "labels/b/1"}, ["labels/a/1", "labels/a/2"], ["images/b/2.jpg"]),
        ({"images/val/1.jpg": "labels/val/1"}, ["labels/train/2"], ["images/val/2.jpg"]),
        ({"images/1.jpg": "labels/1"}, ["labels/2"], ["masks/1.png", "masks/2.png", "gt/1.png"]),
        ({"v1.2.jpg": "v1.2", "v1.3.jpg": "v1.3", "v1.jpg": "v1"}, [], []),
        ({"a.png.jpg": "a.png", "a.jpg": "a", "b.png": "b.png"}, [], []),
        ({"Straße 雨.JPG": "STRASSE 雨", "cafe\u0301.webp": "caf\xe9"}, [], []),
        ({"PICTURES/a/1.jpg": "ANOTATION/1", "PICTURES/b/2.jpg": "ANOTATION/2"}, [], []),
        ({f"rgb/v{n}/1.jpg": f"boxes/v{n}/1" for n in range(12)}, ["boxes/v12/1"], ["rgb/v13/1.jpg"]),
    ],
)
def test_a_file_for_each_image(tmp_path, pairs, lone_labels, lone_images):
    put_images(tmp_path, *pairs, *lone_images)
    put_voc(tmp_path, *pairs.values(), *lone_labels)
    assert paired(tmp_path) == pairs
    problems = read_dataset(tmp_path).problems
    assert {p.file for p in problems} == {*lone_images, *(f"{label}.xml" for label in lone_labels)}


@pytest.mark.parametrize(
    ("pairs", "lone_labels", "lone_images"),
    [
        ({"images/a/1.jpg": "x.json a/1.jpg", "images/b/1.jpg": "x.json b/1.jpg"}, ["x.json c/1.jpg"], []),
        ({"images/a/1.jpg": "x.json a/1.jpg"}, ["x.json c/2.jpg"], ["images/a/2.jpg"]),
        ({"a/1.jpg": r"x.json C:\me\a\1.jpg", "b/1.jpg": r"x.json C:\me\b\1.jpg"}, [], []),
        ({"1.jpg": "x.json 1.jpg", "1.png": "x.json ./1.png", "2.webp": "x.json 2.jpg"}, [], []),
        ({"day/1.jpg": "day.json 1.jpg", "night/1.jpg": "night.json 1.jpg"}, ["fog.json 1.jpg"], []),
        ({"train/1.jpg": "train.json 1.jpg", "val/1.jpg": "val.json 1.jpg"}, ["train.json 2.jpg"], ["val/2.jpg"]),
        ({"train/1.jpg": "train/x.json 1.jpg"}, ["valid/x.json 2.jpg"], ["train/2.jpg"]),
        ({"train/1.jpg": "train.json 1.jpg", "train/2.jpg": "val.json 2.jpg"}, [], []),
        ({"training/1.jpg": "test.json training/1.jpg"}, [], ["testing/1.jpg"]),
        ({"images/train/1.jpg": "x.json train/1.jpg", "images/valid/1.jpg": "x.json val/1.jpg"}, [], []),
        ({"rgb/1.jpg": "x.json 1.jpg"}, ["x.json 2.jpg"], ["masks/1.png", "masks/2.png"]),
    ],
)
def test_a_file_for_many_images(tmp_path, pairs, lone_labels, lone_images):
    put_images(tmp_path, *pairs, *lone_images)
    labels = [label.split() for label in (*pairs.values(), *lone_labels)]
    for file in {file for file, _ in labels}:
        put_coco(tmp_path, file, *(name for other, name in labels if other == file))
    assert paired(tmp_path) == pairs
    expected = ["missing image"] * len(lone_labels) + ["unlabelled image"] * len(lone_images)
    assert kinds(read_dataset(tmp_path)) == expected


@pytest.mark.parametrize("images", [("a/1.jpg", "b/1.jpg"), ("1.jpg", "1.png")])
def test_an_image_that_could_be_either_stops_the_reading(tmp_path, images):
    put_images(tmp_path, *images)
    put_voc(tmp_path, "labels/1")
    with pytest.raises(WeathersynError, match=f"could be {images[0]} or {images[1]}"):
        read_dataset(tmp_path)


def test_names_that_differ_only_in_letter_case(tmp_path):
    put_images(tmp_path, "a.jpg", "A.jpg")
    if len(list(tmp_path.iterdir())) == 1:
        pytest.skip("this file system ignores letter case")
    for stem, label in (("a", "small"), ("A", "capital")):
        put(tmp_path / f"{stem}.xml", voc_xml([(label, 1, 1, 9, 9)]))
    assert paired(tmp_path) == {"a.jpg": "small", "A.jpg": "capital"}


def test_two_label_sets_that_disagree_stop_the_reading(tmp_path):
    put_images(tmp_path, "images/1.jpg")
    put_coco(tmp_path, "v1.json", "1.jpg")
    put_coco(tmp_path, "fixed/v2.json", "1.jpg")
    with pytest.raises(WeathersynError, match=r"v2\.json and v1\.json give different boxes"):
        read_dataset(tmp_path)


def test_a_name_that_one_file_gives_twice_costs_only_that_image(tmp_path):
    put_images(tmp_path, "1.jpg", "2.jpg")
    put_coco(tmp_path, "x.json", "2.jpg")
    content = coco_json({"1.jpg": [(1, 1, 1, 8, 8)], "again": [(1, 2, 2, 8, 8)]})
    content["images"][1]["file_name"] = "1.jpg"
    put(tmp_path / "y.json", content)
    dataset = read_dataset(tmp_path)
    assert list(boxes_by_image(dataset)) == ["2.jpg"]
    assert [(p.kind, p.images, p.boxes) for p in dataset.problems] == [("bad labels", 1, 2)]


def test_labels_that_name_no_image_say_how_the_names_differ(tmp_path):
    put_images(tmp_path, "images/000000.jpg")
    put_coco(tmp_path, "x.json", "frame_000000.png")
    (problem,) = read_dataset(tmp_path).problems
    assert "'frame_000000.png', while the images have names like 'images/000000.jpg'" in problem.message


def test_images_may_lie_elsewhere(tmp_path):
    expected = driving.ecp(tmp_path / "ecp")
    (tmp_path / "ecp/night/img").rename(tmp_path / "elsewhere")
    (sample,) = read_dataset(tmp_path / "ecp/night", images=tmp_path / "elsewhere").samples
    assert sample.boxes[0].key[:5] == expected["night/img/val/roma/roma_00001.png"].objects[0]


def test_a_list_file_cannot_move_a_namesake_into_its_split(tmp_path):
    put(tmp_path / "data.yaml", "train: train.txt\nval: val.txt\nnames: [person]\n")
    put(tmp_path / "train.txt", "/old/images/a/1.jpg\n/old/images/a/2.jpg\n")
    put(tmp_path / "val.txt", ".\\images\\b\\1.jpg\n\n.\\images\\b\\2.jpg\n")
    for name in ("a/1", "a/2", "b/1"):
        put_images(tmp_path, f"images/{name}.jpg")
        put(tmp_path / f"labels/{name}.txt", f"0 {PERSON_ROW}")
    dataset = read_dataset(tmp_path)
    assert splits_by_image(dataset) == {"images/a/1.jpg": "train", "images/a/2.jpg": "train", "images/b/1.jpg": "val"}
    assert [(p.kind, p.file, p.line) for p in dataset.problems] == [("bad list entry", "val.txt", 3)]


def test_image_sets_tell_namesakes_apart_and_report_leaks(tmp_path):
    for name in ("a/1", "b/1", "2", "3"):
        put_images(tmp_path, f"JPEGImages/{name}.jpg")
        put(tmp_path / f"Annotations/{name}.xml", voc_xml([PERSON]))
    put(tmp_path / "ImageSets/Main/train.txt", "a/1\n2\n")
    put(tmp_path / "ImageSets/Main/valid.txt", "b\\1\n2\n3.jpg\n")
    dataset = read_dataset(tmp_path)
    assert list(splits_by_image(dataset).values()) == ["val", "val", "train", "val"]
    assert [str(p) for p in dataset.problems] == [
        "ImageSets/Main/valid.txt: 2 is listed in train and val; kept in val alone"
    ]


def test_a_frame_is_not_compared_with_every_other_videos(monkeypatch):
    compared = []
    fit = pairing._fit
    monkeypatch.setattr(pairing, "_fit", lambda *arguments: compared.append(1) or fit(*arguments))
    names = [f"frames_rgb/v{video}/{frame}.jpg" for video in range(200) for frame in range(3)]
    mentions = [pairing.Mention(str(frame), f"boxes/v{video}") for video in range(200) for frame in range(3)]
    assert [match.names for match in pairing.ImageIndex(names).match(mentions)] == [[name] for name in names]
    assert len(compared) == len(names)
