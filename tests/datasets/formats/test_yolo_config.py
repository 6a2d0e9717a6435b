"""`data.yaml` and `obj.data` as people write them."""

import shutil

import pytest

from tests.datasets.layouts.base import PERSON, PERSON_ROW
from tests.helpers import boxes_by_image, kinds, put, put_images, splits_by_image
from weathersyn import read_dataset
from weathersyn.errors import WeathersynError


def put_yolo(root, folders):
    """An image with a box of class 0 in each folder. Returns the split of each."""
    splits = {f"{folder}/{index}.jpg": split for index, (folder, split) in enumerate(folders.items())}
    put_images(root, *splits)
    for name in splits:
        put(root / name.replace("images", "labels").replace(".jpg", ".txt"), f"0 {PERSON_ROW}")
    return splits


@pytest.mark.parametrize(
    ("config", "folders"),
    [
        ("train: [a/images, b/images]\nval: c\ntest:", {"a/images": "train", "b/images": "train", "c/images": "val"}),
        ("path: /Users/me/set\ntrain: a\nval: b", {"a/images": "train", "b/images": "val"}),
        ("path: ../datasets/mine\ntrain: a/images\nval: b/images", {"mine/a/images": "train", "mine/b/images": "val"}),
        ("train: C:\\set\\a\\images\nval: C:\\set\\b\\images\\", {"a/images": "train", "b/images": "val"}),
        ("train: train/images\nval: val/images", {"train/images": "train", "valid/images": "val"}),
        ("train: a/images\nval: b/images\ntest: b/images", {"a/images": "train", "b/images": "test"}),
        ("train: images/all\nval: images/all", {"images/all": "train"}),
        ("", {"images/train": "train", "images/test": "test"}),
    ],
)  # fmt: skip
@pytest.mark.parametrize("pointed_at", [".", "data.yaml"])
def test_splits(tmp_path, config, folders, pointed_at):
    put(tmp_path / "data.yaml", f"{config}\nnames: [person]\n")
    expected = put_yolo(tmp_path, folders)
    dataset = read_dataset(tmp_path / pointed_at)
    assert splits_by_image(dataset) == expected
    assert list(boxes_by_image(dataset).values()) == [[PERSON]] * len(expected)


@pytest.mark.parametrize(
    ("file", "placed", "folders", "first_class"),
    [
        ("bdd_anushapv2000/bdd100k.yaml", ".",
         {"bdd100k_yolo_dataset/train/images": "train", "bdd100k_yolo_dataset/val/images": "val"}, "person"),
        ("bdd_anushapv2000/bdd100k.yaml", ".", {"train/images": "train", "val/images": "val"}, "person"),
        ("roboflow_asd0012/data.yaml", ".", {"train/images": "train", "test/images": "test"}, "pedestrian"),
        ("roboflow_stock_bz76wto/data.yaml", ".",
         {"train/images": "train", "valid/images": "val", "test/images": "test"}, "bike"),
        ("yolov5_forever208/UA_DETRAC.yaml", ".", {"images/train": "train", "images/val": "val"}, "car"),
        ("yolov5_forever208/UA_DETRAC.yaml", "yolov5",
         {"dataset/images/train": "train", "dataset/images/val": "val"}, "car"),
        ("yolov7_Y-382/custom_data.yaml", ".",
         {"PICTURES_LABELS_TRAIN": "train", "PICTURES_LABELS_TEST": "val"}, "person"),
        ("darknet_yaswanth/eurocity.data", "data",
         {"data/a": "train", "data/b": "val", "data/c": "test"}, "non-pedestrian"),
    ],
)  # fmt: skip
def test_users_own_files(real_data, tmp_path, file, placed, folders, first_class):
    source = real_data / "label_samples/yolo_yaml" / file
    for path in source.parent.iterdir():
        put(tmp_path / placed / path.name, path.read_bytes())
    expected = put_yolo(tmp_path, folders)
    for name, split in expected.items() if file.endswith(".data") else ():
        put(tmp_path / placed / f"{split.replace('val', 'valid')}.txt", f"../{name}\n")
    for pointed_at in (tmp_path, tmp_path / placed / source.name):
        samples = read_dataset(pointed_at).samples
        assert {s.path: s.split for s in samples} == {str(tmp_path / name): split for name, split in expected.items()}
        assert {box.label for sample in samples for box in sample.boxes} == {first_class}


def test_a_copy_reads_its_own_files_though_its_path_names_the_original(tmp_path):
    put(tmp_path / "original/data.yaml", f"path: {tmp_path}/original\ntrain: images/a\nnames: [person]\n")
    put_yolo(tmp_path / "original", {"images/a": "train"})
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    assert read_dataset(tmp_path / "copy/data.yaml").samples[0].path == str(tmp_path / "copy/images/a/0.jpg")


def test_list_files_give_the_splits_without_a_configuration(tmp_path):
    put_yolo(tmp_path, {"obj": None, "obj/more": None})
    put(tmp_path / "train.txt", "data/obj/0.jpg\n")
    put(tmp_path / "test.txt", "data/obj/more/1.jpg\n")
    assert splits_by_image(read_dataset(tmp_path)) == {"obj/0.jpg": "train", "obj/more/1.jpg": "test"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("nc: 3\nnames: [a, b]", "'nc' is 3, but 'names' lists 2"),
        ("", "expected the keys of a YOLO dataset"),
        ("names: {a: 0}", "a map from class id to name"),
        ("names: missing.names", "nor a file that exists"),
        ("names: [a\ntrain: x", r"data.yaml:2: not valid YAML"),
        ("names: {1: a}", r"0.txt:1: class id 0 has no name"),
    ],
)
def test_a_faulty_configuration_is_named(tmp_path, config, message):
    put(tmp_path / "data.yaml", config)
    put_yolo(tmp_path, {"images": None})
    with pytest.raises(WeathersynError, match=message):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("text", "classes"),
    [("nc: 1\rnames: [a]", ["a"]), ('{"nc": 1, "names": ["a"]}', ["a"]), ("names:\n 0: no\n 1:\n", ["no", "1"])],
)
def test_class_names_however_the_file_is_written(tmp_path, text, classes):
    put(tmp_path / "mine.yml", text)
    put_yolo(tmp_path, {"images": None})
    assert read_dataset(tmp_path).classes == classes


def test_pose_rows_give_their_box(tmp_path):
    put(tmp_path / "data.yaml", "names: [person]\nkpt_shape: [2, 2]\n")
    put_images(tmp_path, "a.jpg")
    put(tmp_path / "a.txt", f"0 {PERSON_ROW.strip()} 0.3 0.3 0.2 0.6\n")
    assert boxes_by_image(read_dataset(tmp_path)) == {"a.jpg": [PERSON]}


def test_one_object_among_many_empty_files_is_found(tmp_path):
    for index in range(60):
        put_images(tmp_path, f"images/{index:02d}.jpg")
        put(tmp_path / f"labels/{index:02d}.txt", f"0 {PERSON_ROW}" * (index == 31))
    dataset = read_dataset(tmp_path)
    assert [len(sample.boxes) for sample in dataset.samples] == [index == 31 for index in range(60)]
    assert kinds(dataset) == ["no class names"]
