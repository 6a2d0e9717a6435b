"""Mask images are labels: never weathered, and written without loss beside each copy."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests.helpers import manifest, picture, put, recipe_of, street
from weathersyn import WeathersynError, build, convert, read_dataset, verify

IDS = np.kron(np.arange(24).reshape(4, 6), np.ones((16, 16))).astype(np.uint8)
CITY = "val/lindau/lindau_00000{}_000019"


def indexed(ids):
    image = Image.fromarray(ids)
    image.putpalette([value for id in range(256) for value in (id * 37 % 256, id * 91 % 256, 7)])
    return image


LAYOUTS = {
    "camvid": ("train/0001TP_00{}.png", {"trainannot/0001TP_00{}.png": IDS}),
    "camvid in colour": ("train/0001TP_00{}.png", {"train_labels/0001TP_00{}_L.png": np.dstack([IDS, IDS * 3, IDS])}),
    "penn-fudan": ("PNGImages/FudanPed0000{}.png", {"PedMasks/FudanPed0000{}_mask.png": IDS}),
    "voc": (
        "JPEGImages/2007_0{}.jpg",
        {"SegmentationClass/2007_0{}.png": indexed(IDS), "SegmentationObject/2007_0{}.png": indexed(IDS // 2)},
    ),
    "acdc": ("rgb_anon/fog/val/GO_frame_00{}_rgb_anon.png", {"gt/fog/val/GO_frame_00{}_gt_labelIds.png": IDS}),
    "cityscapes": (
        f"leftImg8bit/{CITY}_leftImg8bit.png",
        {
            f"gtFine/{CITY}_gtFine_labelIds.png": IDS,
            f"gtFine/{CITY}_gtFine_instanceIds.png": IDS.astype(np.uint16) * 1000,
        },
    ),
}


def contents(paths, step=1):
    images = [Image.open(path) for path in paths]
    return sorted((np.asarray(one)[step - 1 :: step, step - 1 :: step].tobytes(), one.getpalette()) for one in images)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_copy_has_its_masks_with_their_values_depth_and_palette(tmp_path, layout, step):
    photo, masks = LAYOUTS[layout]
    for number in range(3):
        put(tmp_path / "source" / photo.format(number), picture(number))
        given = [put(tmp_path / "source" / name.format(number), mask) for name, mask in masks.items()]
    out = build(recipe_of(f"output.max_size={96 // step}"), tmp_path / "source", out=tmp_path / "out").out
    lines = manifest(out)
    assert sorted(line["source"] for line in lines) == sorted(photo.format(number) for number in (0, 1, 2) * 2)
    for line in lines:
        assert contents(out / name for name in line["masks"]) == contents(given, step)
    assert verify(out)
    assert [len(sample.masks) for sample in read_dataset(out).samples] == [len(masks)] * 6


@pytest.fixture
def source(tmp_path):
    for number in range(4):
        put(tmp_path / f"source/SegmentationClass/s00{number}.png", indexed(IDS + number))
    return street(tmp_path / "source", 5)


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_a_conversion_keeps_them(source, tmp_path, to):
    convert(source, tmp_path / "out", to=to)
    *masked, bare = read_dataset(tmp_path / "out").samples
    assert bare.masks is None
    assert contents(mask.path for s in masked for mask in s.masks.values()) == contents(source.glob("Segm*/*"))


def test_a_rebuild_follows_the_sources_masks_and_spares_an_edited_one(source, tmp_path):
    out = build(recipe_of(), source, out=tmp_path / "out").out
    put(source / "SegmentationClass/s000.png", indexed(IDS + 9))
    assert build(recipe_of(), source, out=out).written == 2
    edited = put(next(out.glob("masks/*/fog/s001*")), IDS)
    assert not verify(out)
    with pytest.raises(WeathersynError, match=edited.name):
        build(recipe_of(), source, out=out)


def test_masks_beside_the_labels_are_found_when_the_images_are_given(source):
    dataset = read_dataset(source / "Annotations", images=source / "JPEGImages")
    assert [bool(sample.masks) for sample in dataset.samples] == [True] * 4 + [False]


def test_pictures_of_the_labels_and_lists_of_classes_are_neither_photos_nor_labels(source):
    shutil.rmtree(source / "Annotations")
    shutil.copytree(source / "JPEGImages", source / "SegmentationClassVisualization")
    put(source / "class_names.txt", "_background_\ncar\n")
    assert {sample.name.partition("/")[0] for sample in read_dataset(source).samples} == {"JPEGImages"}


def test_a_mask_of_another_shape_is_reported(source):
    put(source / "SegmentationClass/s000.png", IDS[:, :20])
    assert [str(problem) for problem in read_dataset(source).problems] == [
        "SegmentationClass/s000.png: is 20x64, but JPEGImages/s000.jpg is 96x64; left out"
    ]
