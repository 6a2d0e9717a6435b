"""Every format in its real folder tree, from wherever a user may point at it."""

import json
import shutil

import pytest

from tests.datasets.layouts import LAYOUTS, driving, general
from tests.datasets.layouts.base import PERSON, PERSON_ROW, LabelledSplit
from tests.helpers import boxes_by_image, corners, kinds, manifest, put, put_images, splits_by_image
from weathersyn import build, load_recipe, read_dataset
from weathersyn.datasets.model import ANY_CLASS
from weathersyn.errors import WeathersynError

every_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)
HARMLESS = {"unlabelled image", "missing image", "no label file", "not selected", "not a box"}


def found_in(dataset):
    def labelled(sample):
        boxes = [], []
        for box, place in zip(sample.boxes, corners(sample), strict=True):
            boxes[box.ignore].append((*place, box.attributes) if box.attributes else place)
        return LabelledSplit(sample.split, *boxes, sample.attributes)

    return {sample.name: labelled(sample) for sample in dataset.samples}


@every_layout
def test_from_the_root(tmp_path, layout):
    expected = layout(tmp_path)
    dataset = read_dataset(tmp_path)
    assert dataset.format == LAYOUTS[layout]
    assert found_in(dataset) == expected
    assert set(kinds(dataset)) <= HARMLESS


@every_layout
def test_as_a_zip_made_on_a_mac(tmp_path, layout):
    expected = layout(tmp_path / "zipped/my data")
    for name in expected:
        put(tmp_path / "zipped/__MACOSX/my data" / name, b"\0\5\x16\7")
    put(tmp_path / "zipped/my data/.DS_Store", b"\0\0\0\1Bud1")
    assert found_in(read_dataset(shutil.make_archive(tmp_path / "data", "zip", tmp_path / "zipped"))) == expected


@every_layout
def test_with_windows_line_ends_and_byte_order_marks(tmp_path, layout):
    expected = layout(tmp_path)
    for path in tmp_path.rglob("*"):
        if path.suffix in (".txt", ".json", ".xml", ".yaml", ".data", ".names"):
            path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert found_in(read_dataset(tmp_path)) == expected


@pytest.mark.parametrize(
    ("layout", "pointed_at", "images"),
    [
        (driving.bdd_2020, "labels", "100k/"),
        (driving.bdd_2020, "labels/det_20", "100k/"),
        (driving.bdd_2020, "labels/det_20/det_val.json", "/val/"),
        (driving.bdd_2018, "labels/bdd100k_labels_images_train.json", "/train/"),
        (driving.bdd_per_image, "labels/100k/val", "/val/"),
        (driving.ecp, "night", "night/"),
        (driving.ecp, "day/labels/train", "day/img/train"),
        (driving.ecp, "day/labels/val/roma/roma_00001.json", "day/img/val"),
        (driving.citypersons, "gtBboxCityPersons", "/"),
        (driving.citypersons, "gtBboxCityPersons/val/lindau", "lindau"),
        (driving.kitti, "training", "/"),
        (driving.kitti, "training/label_2", "/"),
        (driving.detrac, "DETRAC-Test-Annotations-XML", "_Test/"),
        (driving.detrac, "DETRAC-Train-Annotations-XML/MVI_20012.xml", "MVI_20012"),
        (driving.caltech_text, "annotations", "/"),
        (driving.caltech_vbb, "annotations/set06/V000.vbb", "set06"),
        (general.coco_2017, "annotations", "/"),
        (general.coco_2017, "annotations/instances_val2017.json", "val2017"),
        (general.roboflow_coco, "valid", "valid/"),
        (general.roboflow_coco, "valid/_annotations.coco.json", "valid/"),
        (general.label_studio_coco, "result.json", "/"),
        (general.roboflow_yolo, "data.yaml", "/"),
        (general.roboflow_yolo, "valid", "valid/"),
        (general.roboflow_yolo, "valid/labels", "valid/"),
        (general.ultralytics, "labels/val", "/val/"),
        (general.ultralytics, "labels/train/1.txt", "train/1"),
        (general.darknet, "obj.data", "/"),
        (general.voc_devkit, "VOC2012", "/"),
        (general.voc_devkit, "VOC2012/Annotations", "/"),
        (general.voc_devkit, "VOC2012/Annotations/2007_02.xml", "2007_02"),
        (general.dawn, "Fog", "Fog/"),
        (general.dawn, "Fog/Fog_PASCAL_VOC", "Fog/"),
        (general.cvat_project, "annotations.xml", "/"),
    ],
)
def test_from_a_folder_or_file_inside(tmp_path, layout, pointed_at, images):
    expected = {str(tmp_path / name): labels[1:] for name, labels in layout(tmp_path).items() if images in name}
    dataset = read_dataset(tmp_path / pointed_at)
    assert {sample.path: found_in(dataset)[sample.name][1:] for sample in dataset.samples} == expected


@every_layout
def test_attributes_reach_the_built_coco_files_and_ignore_regions_no_yolo_file(tmp_path, layout):
    expected, out = layout(tmp_path / "source"), tmp_path / "out"
    build(load_recipe("bgvp", ["conditions={clear: []}", "split={test: 1}"]), tmp_path / "source", out=out, workers=1)
    content = json.loads((out / "annotations/test.json").read_text())
    classes = {category["id"]: category["name"] for category in content["categories"]}
    sources = {line["image"]: line["source"] for line in manifest(out)}
    assert set(sources.values()) == expected.keys()
    for image in content["images"]:
        _, objects, ignored, attributes = expected[sources[image["file_name"]]]
        assert {key: image["attributes"][key.replace("scene", "source_scene")] for key in attributes} == attributes
        written = [], []
        for annotation in (a for a in content["annotations"] if a["image_id"] == image["id"]):
            x, y, width, height = annotation["bbox"]
            box = classes[annotation["category_id"]], x, y, x + width, y + height
            assert annotation["attributes"].pop("contrast") == 1
            written[annotation["iscrowd"]].append((*box, annotation["attributes"]) if annotation["attributes"] else box)
        regions = [(name, *box[1:]) for box in ignored for name in classes.values() if box[0] in (ANY_CLASS, name)]
        assert written == (objects, regions)
        rows = (out / image["file_name"].replace("images", "labels", 1)).with_suffix(".txt").read_text().splitlines()
        assert [classes[int(row.split()[0]) + 1] for row in rows] == [box[0] for box in objects]


@pytest.mark.parametrize(
    ("layout", "classes"),
    [
        (general.coco_2017, ["person", "car", "toothbrush"]),
        (general.roboflow_coco, ["car", "person"]),
        (general.label_studio_coco, ["person", "car"]),
        (general.label_studio_yolo, ["car", "person"]),
        (general.cvat_project, ["person"]),
    ],
)
def test_declared_classes_keep_their_order(tmp_path, layout, classes):
    layout(tmp_path)
    assert read_dataset(tmp_path).classes == classes


@pytest.mark.parametrize(
    ("layout", "step", "kept"),
    [
        (driving.detrac, 2, ["img00002.jpg"] * 3),
        (driving.caltech_text, 60, ["set06_V000_I00059.jpg"]),
        (driving.caltech_vbb, 30, ["I00029.jpg", "I00029.jpg", "I00059.jpg"]),
        (general.cvat_tracks, 2, ["frame_000001.PNG"]),
        (general.cvat_frames, 2, ["frame_000001.PNG"]),
    ],
)
def test_a_frame_step_thins_videos_whose_frames_are_grouped(tmp_path, layout, step, kept):
    layout(tmp_path)
    samples = read_dataset(tmp_path, frame_step=step).samples
    assert [sample.name.rpartition("/")[2] for sample in samples] == kept
    assert all(sample.group == sample.attributes["sequence"] for sample in samples)


def test_caltech_frames_may_be_named_by_a_bare_number(tmp_path):
    driving.put_vbb(tmp_path / "annotations/set01/V002.vbb", 11, ["person"], {10: [(1, [12, 8, 24, 48], [], 0)]})
    put_images(tmp_path, "images/set01_V002_1.png", "images/set01_V002_10.png")
    expected = {"images/set01_V002_1.png": [], "images/set01_V002_10.png": [PERSON]}
    assert boxes_by_image(read_dataset(tmp_path)) == expected


def test_kitti_as_its_separate_downloads_unpack(tmp_path):
    driving.kitti(tmp_path / "one")
    for part in ("image_2", "image_3", "label_2", "calib"):
        shutil.copytree(tmp_path / "one/training" / part, tmp_path / f"apart/data_object_{part}/training/{part}")
    names = [f"data_object_image_2/training/image_2/00000{n}.png" for n in (0, 1)]
    assert list(boxes_by_image(read_dataset(tmp_path / "apart"))) == names


@pytest.mark.parametrize("pointed_at", [".", "Groundtruth"])
@pytest.mark.parametrize("inner_folder", [True, False])
def test_bgvp_with_its_zips_and_a_picture_for_its_readme(tmp_path, pointed_at, inner_folder):
    root = tmp_path / "BGVP"
    put_images(root, "images/sample.png")
    for index, split in enumerate(("train", "valid", "test")):
        labels = general.roboflow_json({"1.jpg": [(2, 12 + index, 8, 24, 48)]})
        put(root / f"Groundtruth/{split}_annotations.coco.json", labels)
        put_images(tmp_path / split, f"{split}/1.jpg" if inner_folder else "1.jpg")
        shutil.make_archive(root / "Dataset" / split, "zip", tmp_path / split)
    found = {sample.split: corners(sample)[0][1] for sample in read_dataset(root / pointed_at).samples if sample.path}
    assert found == {"train": 12, "val": 13, "test": 14}


def test_a_zip_for_each_split_may_hold_its_own_labels(tmp_path):
    general.roboflow_coco(tmp_path / "loose")
    for split in ("train", "valid"):
        shutil.make_archive(tmp_path / "zips" / split, "zip", tmp_path / "loose" / split)
    assert found_in(read_dataset(tmp_path / "zips")) == found_in(read_dataset(tmp_path / "loose"))


def test_two_readings_are_both_named(tmp_path):
    general.dawn(tmp_path)
    put(tmp_path / "Fog/Fog_YOLO_darknet/001.txt", f"1 {PERSON_ROW}")
    with pytest.raises(WeathersynError, match=r"voc \(Fog/Fog_PASCAL_VOC/001.xml\) or yolo \(Fog/Fog_YOLO"):
        read_dataset(tmp_path)
    dataset = read_dataset(tmp_path, format="yolo")
    assert boxes_by_image(dataset) == {"Fog/001.jpg": [("1", *PERSON[1:])]}
    assert dataset.classes == ["0", "1"]


def test_both_generations_of_bdd_labels_are_named_if_they_differ(tmp_path):
    driving.bdd_2020(tmp_path)
    put(tmp_path / "labels/old_val.json", [{"name": "b1-02.jpg", "labels": [driving.bdd_box("bus", 1, 1, 9, 9)]}])
    with pytest.raises(WeathersynError, match=r"det_val.json and labels/old_val.json give different boxes"):
        read_dataset(tmp_path)


def test_a_scalabel_export_is_not_taken_for_coco(tmp_path):
    frames = [{"name": "https://host/a.jpg", "labels": [driving.bdd_box("car", 5, 5, 50, 50)]}]
    put(tmp_path / "export.json", {"frames": frames, "config": {"categories": [{"name": "car"}]}})
    put_images(tmp_path, "a.jpg")
    assert boxes_by_image(read_dataset(tmp_path)) == {"a.jpg": [("car", 5, 5, 50, 50)]}


def test_images_without_labels(tmp_path):
    expected = {"a.jpg": None, "a.jpg.png": None, "a.png": None, "b/a.jpg": None, "b/b/a.jpg": None, "val/a.jpg": "val"}
    put_images(tmp_path, *expected)
    dataset = read_dataset(tmp_path)
    assert (dataset.format, splits_by_image(dataset), dataset.problems) == ("images", expected, [])


def test_labels_are_never_passed_over_in_silence(tmp_path):
    general.ultralytics(tmp_path)
    assert kinds(read_dataset(tmp_path / "images/train")) == ["labels not read"]
    with pytest.raises(WeathersynError, match="not a label file"):
        read_dataset(put(tmp_path / "train.txt", "images/train/1.jpg\n"))
    put(tmp_path / "images/boxes.csv", "file,x,y\n")
    with pytest.raises(WeathersynError, match=r"boxes\.csv: not in a label format"):
        read_dataset(tmp_path / "images")
