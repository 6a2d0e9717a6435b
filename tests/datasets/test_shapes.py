"""Polygons, masks, keypoints and oriented boxes come through `convert` and `build`."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from tests.datasets.layouts.research import labelme_json
from tests.helpers import coco_json, corners, exif, json_lines, kinds, picture, put, put_images, recipe_of, voc_xml
from weathersyn import WeathersynError, build, convert, evaluate, read_dataset, verify
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.datasets.shapes import Shape, checked_rle, clipped_polygon, encode_rle, one_polygon

TRIANGLE = [12, 8, 36, 8, 30, 56]
RING = np.zeros((64, 96), np.uint8)
RING[10:40, 50:90] = 1
RING[20:30, 60:70] = 0
POINTS = [20, 12, 2, 28, 12, 1, 0, 0, 0]
SKELETON = {"keypoints": ["left_eye", "right_eye", "nose"], "skeleton": [[1, 2]]}
TEST_ONLY = "split={test: 1}"


def shaped(root, *annotations, size=(96, 64), **category):
    """One photo, and a person for each annotation."""
    content = coco_json({"a.png": [(1, 12, 8, 24, 48)] * len(annotations)}, size=size)
    for id, (written, given_) in enumerate(zip(content["annotations"], annotations, strict=True), 1):
        written |= {"id": id, "iscrowd": 0, **given_}
    content["categories"][0] |= category
    content["images"][0]["license"] = 4
    put(root / "labels.json", content | {"info": {"year": 2017}, "licenses": [{"id": 4, "name": "CC BY"}]})
    put_images(root, "a.png")
    return root


def outlines(root):
    rle = {"bbox": [50, 10, 40, 30], "segmentation": encode_rle(RING).as_coco(), "area": 1100}
    parts = {"segmentation": [[12, 8, 20, 8, 20, 20], [30, 40, 36, 40, 36, 56]], "area": 96.5}
    return shaped(root, {"segmentation": [TRIANGLE], "area": 570.25}, rle, parts)


def masks_in(path):
    coco = COCO(path)
    return [coco.annToMask(annotation) for annotation in coco.dataset["annotations"]]


def rows_in(out):
    return [list(map(float, row.split())) for row in next(out.glob("labels/**/*.txt")).read_text().splitlines()]


def drawn(points):
    return coco_masks.decode(coco_masks.frPyObjects([np.ravel(points).tolist()], 64, 96))[..., 0]


@pytest.mark.parametrize("name", ["converted/annotations/all.json", "built/annotations/test_fog.json"])
def test_coco_keeps_masks_areas_and_credits(tmp_path, name):
    source = outlines(tmp_path / "source")
    convert(source, tmp_path / "converted", to="coco")
    build(recipe_of(TEST_ONLY), source, out=tmp_path / "built")
    np.testing.assert_array_equal(masks_in(tmp_path / name), masks_in(source / "labels.json"))
    after = json.loads((tmp_path / name).read_bytes())
    assert [one["area"] for one in after["annotations"]] == [570.25, 1100, 96.5]
    assert (after["info"], after["licenses"]) == ({"year": 2017}, [{"id": 4, "name": "CC BY"}])
    assert after["images"][0]["license"] == 4


def test_yolo_holds_each_outline_as_one_polygon_and_counts_those_that_it_joined(tmp_path):
    source = outlines(tmp_path / "source")
    built = build(recipe_of(TEST_ONLY), source, out=tmp_path / "out")
    for row, mask in zip(rows_in(built.out), masks_in(source / "labels.json"), strict=True):
        assert np.count_nonzero(drawn(np.reshape(row[1:], (-1, 2)) * (96, 64)) != mask) <= 2
    [problem] = json_lines(built.out / "problems.jsonl")
    assert (problem["kind"], problem["message"].endswith("2 of its objects")) == ("outline as one polygon", True)
    assert verify(built.out)


@pytest.mark.parametrize(("to", "task"), [("voc", None), ("yolo", "detect")])
def test_what_a_format_cannot_hold_is_counted(tmp_path, to, task):
    source = shaped(tmp_path / "source", {"segmentation": [TRIANGLE], "keypoints": POINTS}, **SKELETON)
    done = convert(source, tmp_path / "out", to=to, yolo_task=task)
    assert kinds(done) == ["keypoints not written", "outline not written"]


def test_keypoints_go_to_yolo_and_back(tmp_path):
    convert(shaped(tmp_path / "source", {"keypoints": POINTS}, **SKELETON), tmp_path / "yolo", to="yolo")
    config = read_yaml(tmp_path / "yolo/data.yaml")
    assert (config["kpt_shape"], config["flip_idx"]) == ([3, 3], [1, 0, 2])
    convert(tmp_path / "yolo", tmp_path / "coco", to="coco")
    back = json.loads((tmp_path / "coco/annotations/train.json").read_bytes())
    assert back["annotations"][0]["keypoints"] == pytest.approx(POINTS, abs=1e-3)
    assert (back["annotations"][0]["num_keypoints"], back["categories"][0]["keypoints"]) == (2, SKELETON["keypoints"])


def test_max_size_shrinks_every_shape(tmp_path):
    first = {"segmentation": [TRIANGLE], "keypoints": POINTS, "area": 600}
    source = shaped(tmp_path / "source", first, {"segmentation": encode_rle(RING).as_coco()}, **SKELETON)
    out = build(recipe_of(TEST_ONLY, "output.max_size=48"), source, out=tmp_path / "out").out
    one = json.loads((out / "annotations/test_fog.json").read_bytes())["annotations"][0]
    assert (one["segmentation"], one["area"]) == ([[6, 4, 18, 4, 15, 28]], 150)
    assert one["keypoints"] == [10, 6, 2, 14, 6, 1, 0, 0, 0]
    np.testing.assert_array_equal(masks_in(out / "annotations/test_fog.json")[1], RING[1::2, 1::2])


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_shapes_and_mask_images_drawn_before_an_exif_turn_follow_it(tmp_path, orientation):
    square = {"bbox": [50, 10, 40, 30], "segmentation": [[50, 10, 90, 10, 90, 40, 50, 40]], "keypoints": [65, 25, 2]}
    source = shaped(tmp_path / "source", square, {"bbox": square["bbox"], "segmentation": encode_rle(RING).as_coco()})
    put(source / "a.png", RING * 255, exif=exif(orientation))
    put(source / "masks/a.png", RING)
    convert(source, tmp_path / "out", to="coco")
    upright = np.asarray(ImageOps.exif_transpose(Image.open(source / "a.png"))) // 255
    filled, ring = masks_in(tmp_path / "out/annotations/all.json")
    np.testing.assert_array_equal(ring, upright)
    np.testing.assert_array_equal(Image.open(tmp_path / "out/masks/all/a.png"), upright)
    x, y, _ = map(int, read_dataset(tmp_path / "out").samples[0].boxes[0].shape.keypoints)
    assert (filled >= ring).all()
    assert (filled.sum(), filled[y, x], ring[y, x]) == (1200, 1, 0)  # the point lies in the hole


def test_an_outline_and_keypoints_past_the_edge_are_clipped(tmp_path):
    past = {"bbox": [-20, 0, 40, 40], "segmentation": [[-20, 0, 20, 0, -20, 40]], "keypoints": [-5, 5, 2, 5, 5, 2]}
    dataset = read_dataset(shaped(tmp_path, past))
    [box] = dataset.samples[0].boxes
    assert (box.corners, box.shape.area(), box.shape.keypoints) == ((0, 0, 20, 20), 200, (0, 0, 0, 5, 5, 2))
    assert kinds(dataset) == ["clipped box", "clipped keypoint"]


def test_an_oriented_box_keeps_four_corners(tmp_path):
    put_images(tmp_path / "source", "images/a.png")
    put(tmp_path / "source/labelTxt/a.txt", "50 10 70 20 60 40 40 30 ship 0\n80 20 100 30 90 50 70 40 ship 0\n")
    out = build(recipe_of(TEST_ONLY), tmp_path / "source", out=tmp_path / "out").out
    whole, cut = (np.reshape(row[1:], (4, 2)) * (96, 64) for row in rows_in(out))
    np.testing.assert_allclose(whole.ravel(), [50, 10, 70, 20, 60, 40, 40, 30], atol=1e-3)
    np.testing.assert_allclose(cut.ravel(), [80, 20, 96, 28, 90, 50, 70, 40], atol=1e-3)
    assert read_yaml(out / "data.yaml")["task"] == "obb"


def test_cvats_rotation_counts_in_its_coco_export(tmp_path):
    source = shaped(tmp_path, {"bbox": [30, 25, 40, 10], "segmentation": [], "attributes": {"rotation": 90.0}})
    assert corners(read_dataset(source).samples[0]) == [("person", 45, 10, 55, 50)]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>", (45, 10, 55, 50)),
        ("<robndbox><cx>50</cx><cy>30</cy><w>40</w><h>10</h><angle>1.570796</angle></robndbox>", (45, 10, 55, 50)),
        ("<polygon><x1>30</x1><y1>25</y1><x2>70</x2><y2>25</y2><x3>50</x3><y3>35</y3></polygon>", (30, 25, 70, 35)),
    ],
)
def test_what_tools_add_to_voc_is_kept(tmp_path, extra, expected):
    put_images(tmp_path, "a.png")
    put(tmp_path / "a.xml", voc_xml([("car", 30, 25, 70, 35)], extra=extra))
    [box] = read_dataset(tmp_path).samples[0].boxes
    assert box.corners == box.shape.bounds() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("tool", ["cvat", "labelme"])
def test_keypoints_that_are_given_by_name(tmp_path, tool):
    put_images(tmp_path, "a.png")
    if tool == "cvat":
        points = '<points label="nose" points="12,8"/><points label="hip" points="36,56"/>'
        image = f'<image name="a.png"><skeleton label="person">{points}</skeleton></image>'
        put(tmp_path / "annotations.xml", f"<annotations>{image}</annotations>")
    else:
        shapes = (
            ("nose", "point", [[12, 8]]),
            ("person", "rectangle", [[12, 8], [36, 56]]),
            ("hip", "point", [[36, 56]]),
        )
        put(tmp_path / "a.json", json.dumps(labelme_json(*shapes)).replace('"group_id": null', '"group_id": 0'))
    dataset = read_dataset(tmp_path)
    [box] = dataset.samples[0].boxes
    assert (box.corners, box.shape.keypoints) == ((12, 8, 36, 56), (12, 8, 2, 36, 56, 2))
    assert (dataset.classes, dataset.metadata.skeletons["person"].names) == (["person"], ("nose", "hip"))


@pytest.mark.parametrize(
    "given_", [{"segmentation": [[0.125, 0.125, 0.375, 0.125, 0.3125, 0.875]]}, {"bbox": [0.125, 0.125, 0.25, 0.75]}]
)
def test_a_box_or_its_polygon_alone_may_be_in_fractions(tmp_path, given_):
    [box] = read_dataset(shaped(tmp_path, {"segmentation": [TRIANGLE]} | given_)).samples[0].boxes
    assert (box.corners, list(box.shape.polygons[0])) == ((12, 8, 36, 56), TRIANGLE)


def test_a_masks_size_tells_how_a_turned_image_was_labelled(tmp_path):
    upright = encode_rle(np.ones((96, 64)))
    put(shaped(tmp_path, {"segmentation": upright.as_coco()}) / "a.png", picture(0), exif=exif(6))
    [box] = read_dataset(tmp_path).samples[0].boxes
    assert (box.corners, box.shape.rle) == ((12, 8, 36, 56), upright)


def test_an_edited_outline_is_built_again(tmp_path):
    source = shaped(tmp_path / "source", {"segmentation": [TRIANGLE]})
    build(recipe_of(TEST_ONLY), source, out=tmp_path / "out")
    shaped(source, {"segmentation": [[12, 8, 36, 8, 20, 56]]})
    assert build(recipe_of(TEST_ONLY), source, out=tmp_path / "out").written == 2
    assert rows_in(tmp_path / "out")[0][5] == pytest.approx(20 / 96, abs=1e-5)


def test_sizes_are_scored_by_the_masks_area_as_in_coco(tmp_path):
    source = shaped(tmp_path / "source", {"segmentation": [TRIANGLE], "area": 576})  # its box is of medium size
    out = build(recipe_of(TEST_ONLY), source, out=tmp_path / "out").out
    found = [{"image_id": "a__clear", "category_id": 1, "bbox": [12, 8, 24, 48], "score": 1}]
    scores = evaluate(out, predictions=put(tmp_path / "p.json", found), resamples=1)["models"]["p"]["conditions"]
    assert {name for name, own in scores["clear"]["sizes"].items() if own and own["map"]} == {"small"}


@given(st.integers(0, 10_000))
def test_any_mask_is_the_same_as_one_polygon(seed):
    mask = (picture(seed)[..., 0] > 150).astype(np.uint8)
    rle = encode_rle(mask)
    assert checked_rle(64, 96, rle.counts) == rle
    assert np.count_nonzero(drawn(one_polygon(Shape(rle=rle))) != mask) <= 0.01 * mask.size


@given(st.lists(st.tuples(st.integers(-40, 140), st.integers(-40, 100)), min_size=3, max_size=3, unique=True))
def test_clipping_changes_no_pixel_inside_the_image(points):
    inside = clipped_polygon(np.array(points, float), 96, 64)
    after = drawn(inside) if len(inside) > 2 else 0
    assert np.count_nonzero(drawn(points) != after) <= 64  # pycocotools rounds each end of an edge


@pytest.mark.parametrize("counts", [[1, 2], [64 * 96, 1], "abc", "\0"])
def test_runs_that_do_not_fill_the_mask_cost_only_the_outline(tmp_path, counts):
    dataset = read_dataset(shaped(tmp_path, {"segmentation": {"size": [64, 96], "counts": counts}}))
    assert (kinds(dataset), dataset.samples[0].boxes[0].shape) == (["bad outline"], None)


def test_the_pose_task_needs_keypoints(tmp_path):
    with pytest.raises(WeathersynError, match="needs keypoints"):
        convert(outlines(tmp_path / "source"), tmp_path / "out", to="yolo", yolo_task="pose")
