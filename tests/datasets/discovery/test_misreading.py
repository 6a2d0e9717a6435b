"""Labels are read rightly, or named in an error or a problem. None becomes background or another box in silence."""

import pytest

from tests.datasets.layouts.base import PERSON, PERSON_ROW
from tests.datasets.layouts.research import labelme_json
from tests.helpers import boxes_by_image, coco_json, exif, kinds, picture, put, put_images, voc_xml
from weathersyn import WeathersynError, read_dataset

BOX = PERSON_ROW.strip()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("default.tfrecord", b"\x01\x02"),
        ("labels.parquet", b"PAR1"),
        ("_annotations.csv", "filename,class,xmin,ymin,xmax,ymax\na.jpg,person,1,2,3,4\n"),
        ("metadata.jsonl", '{"image": "a.jpg", "regions": [[1, 2, 3, 4]]}\n'),
        ("via.json", {"a.jpg1": {"filename": "a.jpg", "regions": []}}),
        ("labels.csv", "file,x,y\na.jpg,30,20\n"),
        ("notes.json", {"a.jpg": [[1, 2, 3, 4]]}),
        ("train.txt", "a.jpg 10,20,30,40,0\n"),
    ],
)
def test_a_file_that_may_hold_labels_stops_the_read(tmp_path, name, content):
    put_images(tmp_path, "a.jpg")
    put(tmp_path / name, content)
    with pytest.raises(WeathersynError, match=name):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, format="images").samples) == 1


def test_documents_beside_images_are_no_labels(tmp_path):
    put_images(tmp_path, "a.jpg")
    for name in ("README.md", "LICENSE", "notes.txt", "clip.mp4", "Thumbs.db"):
        put(tmp_path / name, "Photos of 2019.\n")
    assert read_dataset(tmp_path).format == "images"


def test_an_image_labelled_in_another_format_is_read_or_left_out(tmp_path):
    put_images(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    put(tmp_path / "a.xml", voc_xml([PERSON]))
    put(tmp_path / "b.json", labelme_json(("person", "rectangle", [PERSON[1:3], PERSON[3:]])))
    put(tmp_path / "c.csv", "person,12,8,36,56\n")
    dataset = read_dataset(tmp_path)
    assert boxes_by_image(dataset) == {"a.jpg": [PERSON], "b.jpg": [PERSON]}
    assert [(problem.file, problem.images) for problem in dataset.problems] == [("c.csv", 1)]


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_an_image_that_cannot_be_decoded_is_listed(tmp_path, suffix):
    put_images(tmp_path, "a.jpg")
    put(tmp_path / f"b{suffix}", b"\0\0\0\x18ftypheic")
    [problem] = read_dataset(tmp_path).problems
    assert (problem.file, problem.images) == (f"b{suffix}", 1)


def read_rows(root, text, config=""):
    put_images(root, "images/a.jpg")
    put(root / "labels/a.txt", text)
    put(root / "data.yaml", f"train: images\nnames: [person]\n{config}")
    return read_dataset(root)


@pytest.mark.parametrize(
    ("more", "keypoints", "attributes"),
    [
        ("0.87", 0, {"score": 0.87}),
        ("3", 0, {"track_id": 3}),
        ("0.87 3", 0, {"score": 0.87, "track_id": 3}),
        ("0.2 0.2 2 0.3 0.8 1", 2, None),
        ("0.2 0.2 2 0.3 0.8 1 0 0 0", 3, None),
        ("0.2 0.2 0.3 0.8 0.15 0.8 0.3 0.3", 4, None),
        ("0.7 0.2 2 0.9 0.8 2", 2, None),  # outside the box
    ],
)
def test_further_columns_are_not_taken_for_a_polygon(tmp_path, more, keypoints, attributes):
    dataset = read_rows(tmp_path, f"0 {BOX} {more}\n")
    [box] = dataset.samples[0].boxes
    assert (boxes_by_image(dataset), kinds(dataset)) == ({"images/a.jpg": [PERSON]}, ["further columns"])
    assert (len(box.shape.keypoints) // 3 if box.shape else 0, box.attributes) == (keypoints, attributes)


def test_a_row_that_may_be_either_needs_the_task(tmp_path):
    row = "0 0.25 0.5 0.25 0.75 0.3125 0.625\n"
    with pytest.raises(WeathersynError, match=r"a\.txt:1: the rows could be polygons"):
        read_rows(tmp_path, row)
    assert boxes_by_image(read_rows(tmp_path, row, "task: segment")) == {"images/a.jpg": [("person", 24, 32, 30, 48)]}


def test_keypoints_that_lie_close_together_are_not_taken_for_a_polygon(tmp_path):
    with pytest.raises(WeathersynError, match="kpt_shape"):
        read_rows(tmp_path, "0 .5 .5 .3 .6 .48 .3 .52 .3 .5 .33\n")


def test_a_labelme_file_that_was_renamed_finds_its_image(tmp_path):
    put_images(tmp_path, "name.jpg")
    put(tmp_path / "v2.json", labelme_json(("person", "rectangle", [PERSON[1:3], PERSON[3:]])))
    assert boxes_by_image(read_dataset(tmp_path)) == {"name.jpg": [PERSON]}


def test_boxes_in_fractions_are_scaled(tmp_path):
    put_images(tmp_path, "a.jpg")
    put(tmp_path / "labels.json", coco_json({"a.jpg": [(1, 0.125, 0.125, 0.25, 0.75)]}))
    dataset = read_dataset(tmp_path)
    assert (boxes_by_image(dataset), kinds(dataset)) == ({"a.jpg": [PERSON]}, ["fractions"])


@pytest.mark.parametrize(
    ("box", "info", "expected"),
    [
        ((10, 70, 20, 20), {}, (10, 70, 30, 90)),  # which fits only the upright image
        ((70, 10, 20, 20), {"contributor": "Label Studio"}, (34, 70, 54, 90)),  # and only the stored one
        ((10, 20, 20, 30), {"contributor": "Label Studio"}, (10, 20, 30, 50)),
        ((10, 20, 20, 30), {}, (14, 10, 44, 30)),
    ],
)
def test_the_boxes_or_else_the_exporter_tell_how_a_turned_image_was_labelled(tmp_path, box, info, expected):
    put(tmp_path / "a.jpg", picture(0), exif=exif(6))
    put(tmp_path / "result.json", coco_json({"a.jpg": [(1, *box)]}) | {"info": info})
    dataset = read_dataset(tmp_path)
    assert (boxes_by_image(dataset), kinds(dataset)) == ({"a.jpg": [("person", *expected)]}, ["turned image"])


def test_a_read_that_leaves_out_every_labelled_image_fails(tmp_path):
    put_images(tmp_path, "images/b.jpg")
    put(tmp_path / "labels/b.txt", "")
    with pytest.raises(WeathersynError, match=r"every image with objects had to be left out.*a\.txt"):
        read_rows(tmp_path, "0 24 32 24 48\n")


def test_a_networks_yaml_is_no_second_description_and_a_yaml_may_list_images(tmp_path):
    put(tmp_path / "net.yaml", "nc: 1\nbackbone: []\nhead: []\n")
    read_rows(tmp_path, f"0 {BOX}\n")
    put(tmp_path / "data.yaml", "train: [images/a.jpg]\nnames: [person]\n")
    [sample] = read_dataset(tmp_path).samples
    assert (sample.split, len(sample.boxes)) == ("train", 1)
