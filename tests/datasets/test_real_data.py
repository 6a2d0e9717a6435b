"""Files that other people and their tools wrote."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO

from tests.helpers import corners, kinds, manifest, put, put_labelled, recipe_of
from weathersyn import build, convert, inspect, read_dataset
from weathersyn.datasets.paths import stem_of


@pytest.mark.parametrize("labels", ["cvat_xml", "darknet", "darknet/obj.data", "coco_cvat", "coco_converted"])
def test_voc100s_label_sets_hold_the_same_boxes(real_data, labels):
    def read(folder):
        return {stem_of(s.name): corners(s) for s in read_dataset(real_data / "voc100" / folder).samples if s.path}

    expected, found = read("voc"), read(labels)
    assert (len(found), sum(map(len, found.values())), sum(map(len, expected.values()))) == (100, 273, 273)
    for stem, boxes in expected.items():
        for label, *box in boxes:
            assert any(label == name and np.allclose(box, other, rtol=0, atol=1.01) for name, *other in found[stem])


def test_bgvps_labels(real_data):
    found = inspect(real_data / "bgvp_labels")
    assert (found.images, found.boxes, list(found.classes.values())) == (2000, 5923, [1646, 814, 2522, 941])
    assert found.splits == {"train": 1405, "val": 399, "test": 196}
    assert (kinds(found).count("no images"), kinds(found).count("clipped box")) == (1, 209)


@pytest.mark.parametrize(
    ("path", "format"),
    [
        ("bdd100k/example_ignore_annotation.json", "bdd"),
        ("bdd100k/image_list_with_auto_labels.json", "bdd"),
        ("bdd100k/scalabel_det.json", "bdd"),
        ("citypersons", "citypersons"),
        ("coco_cvat", "coco"),
        ("coco_labelstudio", "coco"),
        ("coco_roboflow", "coco"),
        ("ecp/roma_01393.json", "ecp"),
        ("kitti", "kitti"),
        ("ua_detrac", "detrac"),
    ],
)
def test_real_label_samples_lose_no_image(real_data, path, format):
    found = inspect(real_data / "label_samples" / path, quick=True)
    assert found.format == format
    assert found.boxes > 0
    assert not any(problem.images for problem in found.problems)


def test_dawns_mirrored_images_are_upright_in_the_clear_copy(real_data, tmp_path):
    mirrored = [sample for sample in read_dataset(real_data / "dawn").samples if sample.orientation == 2]
    assert len(mirrored) == 7
    for sample in mirrored:
        for name in (sample.name, sample.label_file):
            put(tmp_path / "source" / name, (real_data / "dawn" / name).read_bytes())
    recipe = put(tmp_path / "recipe.yaml", "split: {test: 1}\nconditions: {clear: []}")
    build(recipe, tmp_path / "source", out=tmp_path / "out")
    written = {sample.name: sample for sample in read_dataset(tmp_path / "out").samples}
    for line, sample in zip(manifest(tmp_path / "out"), mirrored, strict=True):
        with Image.open(sample.path) as source, Image.open(tmp_path / "out" / line["image"]) as copy:
            assert not copy.getexif()
            assert np.abs(np.asarray(copy).astype(int) - ImageOps.exif_transpose(source).convert("RGB")).mean() < 3
        assert corners(written[line["image"]]) == corners(sample)


def coco_masks(path):
    coco = COCO(path)
    by_image = {image["id"]: stem_of(image["file_name"]).partition("__")[0] for image in coco.dataset["images"]}
    return sorted((by_image[one["image_id"]], coco.annToRLE(one)["counts"]) for one in coco.dataset["annotations"])


def test_pycocotools_gives_the_same_masks_before_and_after(real_data, tmp_path):
    source = real_data / "shapes/keypoints"
    out = build(recipe_of(), source, out=tmp_path / "out").out
    assert coco_masks(out / "annotations/test_fog.json") == coco_masks(next(source.glob("*.json")))


def test_yolo_polygons_come_back_from_coco_unchanged(real_data, tmp_path):
    def rows(folder):
        return [
            np.array(row.split(), float)
            for path in sorted(folder.rglob("*.txt"))
            for row in path.read_text().splitlines()
        ]

    convert(real_data / "shapes/polygons", tmp_path / "coco", to="coco")
    convert(tmp_path / "coco", tmp_path / "yolo", to="yolo")
    before, after = rows(real_data / "shapes/polygons/labels"), rows(tmp_path / "yolo/labels")
    assert len(before) == 317
    for old, new in zip(before, after, strict=True):
        np.testing.assert_allclose(new[1:], old[1:], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "model", "objects"),
    [("polygons", "yolov8n-seg", 317), ("keypoints", "yolov8n-pose", 14), ("oriented", "yolov8n-obb", 594)],
)
def test_stock_ultralytics_trains_on_a_build(real_data, tmp_path, monkeypatch, name, model, objects):
    ultralytics = pytest.importorskip("ultralytics")
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda *_: None)  # it would download one
    recipe = recipe_of("split={train: 0.5, val: 0.5}", "conditions={fog: [white_fog]}", "min_contrast=0")
    out = build(recipe, real_data / "shapes" / name, out=tmp_path / "out").out
    network = ultralytics.YOLO(f"{model}.yaml")
    network.train(data=out / "data.yaml", epochs=1, imgsz=64, device="cpu", plots=False, amp=False, project=tmp_path)
    loaders = network.trainer.train_loader, network.trainer.test_loader
    assert sum(len(label["cls"]) for loader in loaders for label in loader.dataset.labels) == objects
    assert network.trainer.best.is_file()


@pytest.mark.parametrize("name", ["masked_people", "masked_streets"])
def test_real_masks_lie_unchanged_beside_each_copy(real_data, tmp_path, name):
    out = build(recipe_of(), real_data / name, out=tmp_path / "out").out
    lines = manifest(out)
    assert len(lines) == 2 * len(list((real_data / name / "masks").iterdir()))
    for line in lines:
        [mask] = line["masks"]
        assert (out / mask).read_bytes() == (real_data / name / f"masks/{stem_of(line['source'])}.png").read_bytes()


def test_citypersons_mat_holds_the_boxes_of_its_json(real_data):
    def pedestrians(dataset):
        return {
            stem_of(s.name): [b.corners for b in s.boxes if b.label == "pedestrian" and not b.ignore]
            for s in dataset.samples
        }

    mat, json = (read_dataset(next((real_data / "citypersons_val").glob(f"*.{suffix}"))) for suffix in ("mat", "json"))
    assert (len(mat.samples), sum(map(len, pedestrians(mat).values()))) == (500, 3157)
    assert pedestrians(mat) == pedestrians(json)


def test_no_hazy_person_has_a_mirror_image_in_another_split(real_data, tmp_path):
    lines = manifest(build(recipe_of("conditions={clear: []}"), real_data / "hazy_people", out=tmp_path / "out").out)
    small = np.array([Image.open(tmp_path / "out" / line["image"]).convert("L").resize((48, 48)) for line in lines])
    alike = np.corrcoef(small.reshape(len(lines), -1), small[:, :, ::-1].reshape(len(lines), -1))[
        : len(lines), len(lines) :
    ]
    mirrors = [(lines[a]["split"], lines[b]["split"]) for a, b in np.argwhere(np.triu(alike, 1) > 0.98)]
    assert len(mirrors) > 10
    assert all(one == other for one, other in mirrors)


def test_a_real_video_is_cut_into_three_stretches(real_data, tmp_path):
    video = cv2.VideoCapture(str(real_data / "highway.mp4"))
    put_labelled(tmp_path / "source", {f"frame_{n:04d}.jpg": video.read()[1][::3, ::3] for n in range(221)})
    lines = manifest(build(recipe_of("conditions={clear: []}"), tmp_path / "source", out=tmp_path / "out").out)
    frames = sorted((int(line["source"][-8:-4]), line["split"]) for line in lines)
    gaps = [b - a for (a, one), (b, other) in pairwise(frames) if one != other]
    assert (len(gaps), min(gaps) > 10, len(frames) > 180) == (2, True, True)
