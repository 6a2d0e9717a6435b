"""A short run of the fuzzer, and a case of each fault that the readers once had on damaged files."""

import json
import struct
import sys
import zipfile
from math import nan

import numpy as np
import pytest
import scipy.io

from tests.datasets.fuzzing import cases
from tests.datasets.fuzzing.cases import layout_targets, run_case
from tests.datasets.layouts import LAYOUTS, driving, general
from tests.datasets.layouts.base import PERSON, PERSON_ROW
from tests.helpers import coco_json, kinds, put, put_images, voc_xml
from weathersyn import WeathersynError, convert, read_dataset
from weathersyn._utils.yamlfile import parse_yaml
from weathersyn.datasets.formats import matlab

CASES_PER_TARGET = 15


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)
def test_a_damaged_file_gives_a_message_or_a_problem(tmp_path, layout):
    targets = layout_targets(layout, tmp_path.resolve())
    outcomes = {run_case(target, seed, tmp_path / "out") for target in targets for seed in range(CASES_PER_TARGET)}
    assert outcomes == {"read", "refused"}


def test_the_fuzzer_notices_a_hang(tmp_path, monkeypatch):
    def for_ever(*_, **__):
        while True:
            pass

    monkeypatch.setattr(cases, "_PATIENCE_S", 0.02)
    monkeypatch.setattr(cases, "_exercise", for_ever)
    with pytest.raises(cases.Hang):
        run_case(layout_targets(general.rtts, tmp_path)[0], 0, tmp_path / "out")


@pytest.mark.parametrize(
    ("layout", "file"),
    [
        (general.roboflow_coco, "valid/_annotations.coco.json"),
        (general.coco_2017, "annotations/instances_val2017.json"),
        (driving.bdd_2020, "labels/det_20/det_val.json"),
        (driving.detrac, "DETRAC-Train-Annotations-XML/MVI_20012.xml"),
        (driving.caltech_vbb, "annotations/set06/V000.vbb"),
    ],
)
def test_a_file_damaged_past_recognition_is_not_passed_over(tmp_path, layout, file):
    layout(tmp_path)
    put(tmp_path / file, "<html>502 Bad Gateway</html")
    with pytest.raises(WeathersynError, match=file):
        read_dataset(tmp_path)


def test_labels_without_images_keep_their_empty_and_broken_files(tmp_path):
    for name, content in {"train/a": f"0 {PERSON_ROW}", "val/empty": "", "test/broken": "?"}.items():
        put(tmp_path / f"labels/{name}.txt", content)
    dataset = read_dataset(tmp_path)
    assert [sample.split for sample in dataset.samples] == ["train", "val"]
    assert [problem.file for problem in dataset.problems if problem.images] == ["labels/test/broken.txt"]


def test_a_zip_member_without_a_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as zipped:
        zipped.writestr("name", "")
    put(tmp_path / "data.zip", (tmp_path / "data.zip").read_bytes().replace(b"name", b"\0ame"))
    with pytest.raises(WeathersynError, match=r"data\.zip: .* has no name"):
        read_dataset(tmp_path / "data.zip")


@pytest.mark.parametrize(
    "text",
    [
        r'names: ["\ud800"]',
        r'names: ["\U99999999"]',
        f"names: [a]\nnc: !!int 0x{'f' * 5000}",
        "names: !!map [a]",
        "names: {1e999: a}",
        "names: {1: a, 1.5: b}",
    ],
    ids=lambda text: text[:24],
)
def test_yaml_values_that_cannot_be_used(tmp_path, text):
    general.ultralytics(tmp_path)
    put(tmp_path / "data.yaml", text)
    with pytest.raises(WeathersynError, match=r"data\.yaml"):
        read_dataset(tmp_path)


def test_yaml_joins_surrogate_pairs():
    assert parse_yaml(json.dumps(["🚲"]), "data.yaml") == ["🚲"]


def test_a_path_of_very_many_parts_is_not_searched_for(tmp_path):
    general.ultralytics(tmp_path)
    put(tmp_path / "data.yaml", f"train: images/train\nval: {'x/' * 50_000}\nnames: [car, person]")
    assert "missing split" in kinds(read_dataset(tmp_path))


def test_a_video_costs_its_frames_and_not_its_stated_length(tmp_path):
    general.cvat_tracks(tmp_path)
    labels = tmp_path / "annotations.xml"
    put(labels, labels.read_text().replace("<start_frame>0", "<start_frame>-1e300"))
    assert len(read_dataset(tmp_path).samples) == 2


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.txt", "Car 1e999 0 0 5 5 50 50 1 1 1 1 1 1 1"),
        ("a.txt", "% bbGt version=3\nperson 12 8 24 48 1 12 8 nan 24 0 0"),
        ("a.json", json.dumps(coco_json({"a.jpg": [(1, 5, 5, 9, 9)]})).replace('"bbox"', '"vis_ratio": "inf", "bbox"')),
    ],
    ids=["kitti", "caltech", "coco"],
)
def test_attributes_are_finite(tmp_path, file, content):
    put_images(tmp_path, "a.jpg")
    (box,) = read_dataset(put(tmp_path / file, content)).samples[0].boxes
    json.dumps(box.attributes, allow_nan=False)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.txt", "0 0.1 0.1 0.5 0.2 0.2 0.7 nan 0.5"),
        ("a.xml", '<annotations><image name="a"><polygon label="a" points="1,1;9,9;nan,5"/></image></annotations>'),
    ],
    ids=["yolo", "cvat"],
)
def test_a_polygon_with_a_point_that_is_no_number(tmp_path, file, content):
    put_images(tmp_path, "a.jpg")
    dataset = read_dataset(put(tmp_path / file, content))
    assert (dataset.samples[0].boxes, "bad box" in kinds(dataset)) == ([], True)


@pytest.mark.parametrize("corners", [(1, 1, "inf", 9), (1e300, 1, 1e300, 9)])
def test_boxes_are_checked_where_no_size_is_known(tmp_path, corners):
    dataset = read_dataset(put(tmp_path / "a.xml", voc_xml([("car", *corners)], size=(0, 0))))
    assert dataset.samples[0].boxes == []


def test_an_impossible_size_counts_as_not_stated(tmp_path):
    labels = put(tmp_path / "data/a.xml", voc_xml([("car", 1, 1, 1e307, 9)], size=(1e308, 1e308)))
    with pytest.raises(WeathersynError, match="do not tell the size"):
        convert(labels, tmp_path / "out", to="coco")


def test_a_class_cannot_take_the_name_of_regions_for_every_class(tmp_path):
    put_images(tmp_path, "data/a.jpg")
    put(tmp_path / "data/a.xml", voc_xml([("&lt;any class>", *PERSON[1:])]))
    convert(tmp_path / "data", tmp_path / "out", to="yolo")
    assert read_dataset(tmp_path / "out").classes == ["any class"]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ((0, [1, 2, 8, 18], [], 0), "object id 0 has no label"),
        ((1, [1, 2, 8], [], 0), "not a video's annotations"),
        ((1, [1j, 2, 8, 18], [], 0), "not a video's annotations"),
        ((nan, [1, 2, 8, 18], [], 0), "not a video's annotations"),
    ],
)
def test_a_vbb_object_that_is_no_box(tmp_path, item, message):
    driving.put_vbb(tmp_path / "set00/V000.vbb", 1, ["person"], {0: [item]})
    with pytest.raises(WeathersynError, match=rf"V000\.vbb: {message}"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("whole", "damaged"),
    [((9, 32), (0, 32)), ((5, 8, 1, 3), (5, 8, 1, 2**31 - 1))],
    ids=["numbers of no type", "billions of frames"],
)
def test_a_vbb_file_neither_crashes_nor_claims_memory(tmp_path, capfd, whole, damaged):
    path = tmp_path / "set00/V000.vbb"
    driving.put_vbb(path, 3, ["person"], {0: [(1, [1.0, 2, 8, 18], [], 0)]}, compressed=False)
    put(path, path.read_bytes().replace(*(struct.pack(f"{len(words)}I", *words) for words in (whole, damaged))))
    with pytest.raises(WeathersynError, match=r"V000\.vbb: (not a readable|unpacks to more)"):
        read_dataset(tmp_path)
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is enforced on Linux")
def test_a_vbb_file_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "MAX_MEMORY_BYTES", 1 << 20)
    path = put(tmp_path / "set00/V000.vbb", b"")
    scipy.io.savemat(path, {"A": np.zeros(64 << 20, np.uint8)}, appendmat=False, do_compression=True)
    with pytest.raises(WeathersynError, match=r"V000\.vbb: unpacks to more than"):
        read_dataset(tmp_path)
