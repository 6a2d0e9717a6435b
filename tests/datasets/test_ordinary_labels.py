"""Labels as tools and people leave them: read like clean ones, or reported with the cause."""

import zipfile

import pytest

from tests.datasets.layouts import driving
from tests.datasets.layouts.base import PERSON, PERSON_ROW
from tests.helpers import boxes_by_image, coco_json, corners, exif, kinds, picture, put, put_images, voc_xml
from weathersyn import read_dataset
from weathersyn.datasets.images import load
from weathersyn.errors import WeathersynError

PERSON_BBOX = 12, 8, 24, 48


def read_one(root, file, content):
    put_images(root, "a.jpg")
    put(root / file, content)
    return read_dataset(root)


@pytest.mark.parametrize("ids", [(0, 1), (1, 2), (3, 90), ("1", "2"), ("a", "b"), (1.0, 2.0), (9, 10), ("9", "10")])
def test_category_ids_of_any_kind(tmp_path, ids):
    content = coco_json({"a.jpg": [(ids[1], *PERSON_BBOX)]}, [(ids[1], "person"), (ids[0], "car")])
    dataset = read_one(tmp_path, "x.json", content)
    assert (dataset.classes, corners(dataset.samples[0]), dataset.problems) == (["car", "person"], [PERSON], [])


@pytest.mark.parametrize(("listed", "referred"), [(20180000001, 20180000001), ("img-a", "img-a"), (7, "7"), ("07", 7)])
def test_image_ids_of_any_kind(tmp_path, listed, referred):
    content = coco_json({"a.jpg": [(1, *PERSON_BBOX)]})
    content["images"][0]["id"], content["annotations"][0]["image_id"] = listed, referred
    assert corners(read_one(tmp_path, "x.json", content).samples[0]) == [PERSON]


def test_ids_may_restart_and_differ_in_each_split(tmp_path):
    put_images(tmp_path, "a.jpg", "b.jpg")
    put(tmp_path / "train.json", coco_json({"a.jpg": [(1, *PERSON_BBOX)]}, [(1, "person"), (2, "car")]))
    put(tmp_path / "val.json", coco_json({"b.jpg": [(2, *PERSON_BBOX)]}, [(1, "car"), (2, "Person")]))
    dataset = read_dataset(tmp_path)
    assert (boxes_by_image(dataset), dataset.classes) == ({"a.jpg": [PERSON], "b.jpg": [PERSON]}, ["person", "car"])
    assert kinds(dataset) == ["class spelling"]


def test_a_parent_category_may_share_the_name_of_a_class_without_boxes(tmp_path):
    content = coco_json({"a.jpg": [(1, *PERSON_BBOX)]}, [(0, "car"), (1, "bus"), (2, "car")])
    for category in content["categories"]:
        category["supercategory"] = "car" if category["id"] else "none"
    assert read_one(tmp_path, "x.json", content).classes == ["bus", "car"]


@pytest.mark.parametrize("spelt", ["traffic\xa0light", "Traffic  light", "traffic\nlight", "traffic light\0"])
def test_class_names_that_differ_in_their_spaces_are_one(tmp_path, spelt):
    content = coco_json({"a.jpg": [(2, *PERSON_BBOX)]}, [(1, "traffic light"), (2, spelt)])
    dataset = read_one(tmp_path, "x.json", content)
    assert dataset.classes == [dataset.samples[0].boxes[0].label] == ["traffic light"]


def test_converted_coco_files(tmp_path):
    content = coco_json({"a.jpg": [(1, *PERSON_BBOX)] * 3})
    content["images"][0]["im_name"] = content["images"][0].pop("file_name")
    content["annotations"][0] |= {"iscrowd": False, "vis_ratio": 0.5}
    content["annotations"][1] |= {"iscrowd": True}
    content["annotations"][2] |= {"ignore": 1, "bbox": [], "segmentation": [[12, 8, 36, 30, 20, 56]]}
    (sample,) = read_one(tmp_path, "x.json", content).samples
    assert corners(sample) == [PERSON] * 3
    assert [(b.ignore, b.attributes) for b in sample.boxes] == [(False, {"visible": 0.5}), (True, None), (True, None)]


def test_boxes_are_mended_or_listed_with_their_line(tmp_path):
    boxes = [PERSON, ("person", -5, 8, 200, 56), ("person", 36, 56, 13, 8), ("person", 5, 5, 5, 9)]
    boxes += [("person", 100, 0, 120, 9), ("person", "nan", 0, 9, 9)]
    dataset = read_one(tmp_path, "a.xml", voc_xml(boxes))
    assert corners(dataset.samples[0]) == [PERSON, ("person", 0, 8, 96, 56), ("person", 13, 8, 36, 56)]
    assert [(p.kind, p.file, p.line, p.boxes) for p in dataset.problems] == [
        ("clipped box", "a.xml", 3, 0),
        ("swapped corners", "a.xml", 4, 0),
        ("empty box", "a.xml", 5, 1),
        ("empty box", "a.xml", 6, 1),
        ("bad box", "a.xml", 7, 1),
    ]


@pytest.mark.parametrize(
    ("stated", "box", "expected"),
    [
        ((0, 0), PERSON, [PERSON]),
        ((192, 128), ("person", 24, 16, 72, 112), [PERSON]),
        ((192, 64), ("person", 120, 8, 192, 56), [("person", 60, 8, 96, 56)]),
        ((20, 20), PERSON, [PERSON]),
        ((100, 100), PERSON, None),
        ((64, 96), PERSON, None),
    ],
)
def test_a_stated_size_that_is_not_the_images(tmp_path, stated, box, expected):
    put_images(tmp_path, "b.jpg")
    put(tmp_path / "b.xml", voc_xml([PERSON]))
    dataset = read_one(tmp_path, "a.xml", voc_xml([box], stated))
    assert boxes_by_image(dataset).get("a.jpg") == expected
    assert kinds(dataset) == ["wrong size"] * any(stated)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_an_exif_rotation_follow_it(tmp_path, orientation):
    pixels = picture(0) * 0
    pixels[8:30, 12:36] = 255
    put(tmp_path / "a.png", pixels, exif=exif(orientation))
    put(tmp_path / "a.xml", voc_xml([("person", 12, 8, 36, 30)]))
    (sample,) = read_dataset(tmp_path).samples
    rows, columns = load(sample)[..., 0].nonzero()
    assert corners(sample) == [("person", columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


@pytest.mark.parametrize(
    ("good", "bad", "line", "cause"),
    [
        (f"0 {PERSON_ROW}", f"0 {PERSON_ROW}0 0.5 0.5 0.1\n", 2, "expected 'class cx cy w h'"),
        (f"0 {PERSON_ROW}", "\n0 0,5 0,5 0,1 0,1\n", 2, "expected 'class cx cy w h'"),
        (f"0 {PERSON_ROW}", "0 24 32 24 48\n", 1, "not pixels"),
        (f"0 {PERSON_ROW}", f"-1 {PERSON_ROW}", 1, "expected a class id"),
        (f"0 {PERSON_ROW}", f"0 {PERSON_ROW}".encode("utf-16"), None, "save it as UTF-8"),
        (voc_xml([PERSON]), voc_xml([PERSON, ("car", "x", 1, 2, 3)]), 3, "expected a number for <xmin>"),
        (voc_xml([PERSON]), voc_xml([PERSON])[:-5], 3, "not valid XML"),
        (voc_xml([PERSON]), "", 1, "not valid XML"),
    ],
)
def test_a_faulty_file_costs_its_image_which_does_not_become_background(tmp_path, good, bad, line, cause):
    suffix = "xml" if good.startswith("<") else "txt"
    put_images(tmp_path, "b.jpg")
    put(tmp_path / f"b.{suffix}", bad)
    dataset = read_one(tmp_path, f"a.{suffix}", good)
    assert list(boxes_by_image(dataset)) == ["a.jpg"]
    (problem,) = [problem for problem in dataset.problems if problem.kind == "bad labels"]
    assert (problem.file, problem.line, problem.images) == (f"b.{suffix}", line, 1)
    assert cause in problem.message


def test_a_faulty_bdd_file_for_one_image_costs_only_that_image(tmp_path):
    expected = driving.bdd_per_image(tmp_path)
    put(tmp_path / "labels/100k/val/b1-02.json", '{"name": "b1-02", "frames": [{"timestamp": 10000, "objects": [')
    assert boxes_by_image(read_dataset(tmp_path)).keys() == expected.keys() - {"images/100k/val/b1-02.jpg"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"images": [],\n"categories": [,]}', ":2: not valid JSON"),
        ('// mine\n{"images": [], "categories": []}', ":1: not valid JSON"),
        ("", ": is empty"),
    ],
)
def test_a_faulty_file_for_many_images_is_an_error_with_its_line(tmp_path, text, message):
    with pytest.raises(WeathersynError, match=rf"x\.json{message}"):
        read_one(tmp_path, "x.json", text)


def test_coco_boxes_that_refer_to_nothing(tmp_path):
    put_images(tmp_path, "b.jpg")
    content = coco_json({"a.jpg": [(1, *PERSON_BBOX)] * 2, "b.jpg": [(5, *PERSON_BBOX)]})
    content["annotations"][0]["image_id"] = 99
    dataset = read_one(tmp_path, "x.json", content)
    assert (boxes_by_image(dataset), kinds(dataset)) == ({"a.jpg": [PERSON]}, ["bad labels", "box without image"])


def test_xml_may_declare_another_encoding(tmp_path):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>' + voc_xml([("piéton", 1, 1, 9, 9)])
    assert read_one(tmp_path, "a.xml", text.encode("latin-1")).classes == ["piéton"]


def test_a_zip_that_does_not_declare_its_utf8_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as zipped:
        zipped.write(put(tmp_path / "a.jpg", picture(0)), "rue_XX.jpg")
        zipped.write(put(tmp_path / "x.json", coco_json({"rue_é.jpg": [(1, *PERSON_BBOX)]})), "x.json")
    put(tmp_path / "data.zip", (tmp_path / "data.zip").read_bytes().replace(b"rue_XX", "rue_é".encode()))
    dataset = read_dataset(tmp_path / "data.zip")
    assert (boxes_by_image(dataset), dataset.problems) == ({"rue_é.jpg": [PERSON]}, [])
