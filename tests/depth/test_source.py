import gc
import pickle
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.helpers import manifest, picture, put, voc_xml
from weathersyn import WeathersynError, build, load_recipe, preview
from weathersyn.datasets.model import ANY_CLASS, Box, Mask, Sample
from weathersyn.datasets.shapes import Shape, encode_rle
from weathersyn.depth import View
from weathersyn.depth.cache import LayoutCache
from weathersyn.depth.labels import labelled_objects
from weathersyn.depth.photo import Photo
from weathersyn.depth.scene import find_scene
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.render import Renderer

LOW = [("person", 10, 42, 16, 54), ("person", 50, 42, 58, 62)]
"""Heads level with the camera, at two thirds of the image's height."""
HIGH = [("person", 70, 12, 80, 40)]


def source_with(root, **boxes):
    for seed, split in enumerate(("train", "val", "test")):
        put(root / split / f"{split}.jpg", picture(seed))
        put(root / split / f"{split}.xml", voc_xml(boxes.get(split, LOW)))
    return root


def fog(built, key="sha256"):
    return {line["split"]: line[key] for line in manifest(built.out) if line["condition"] == "fog"}


def test_one_setting_is_one_weather_in_every_split(build_fog, tmp_path):
    source = source_with(tmp_path / "source")
    built = [build_fog(source, f"split={shares}", out=name) for name, shares in (("a", "null"), ("b", "{test: 1}"))]
    own, tested = ({line["source"]: line["sha256"] for line in manifest(one.out) if "depth" in line} for one in built)
    assert len(own) == 3
    assert own == tested
    assert fog(built[0], "depth") == {split: {"source": "labels"} for split in ("train", "val", "test")}


@pytest.mark.parametrize("labels", [True, False])
def test_an_image_follows_its_own_labels_unless_told_not_to(build_fog, first_id, tmp_path, labels):
    first = build_fog(source_with(tmp_path / "a"), f"depth.labels={labels}", out="first")
    second = build_fog(source_with(tmp_path / "b", test=HIGH), f"depth.labels={labels}")
    assert [split for split in fog(first) if fog(first)[split] != fog(second)[split]] == ["test"] * labels
    assert (first_id(first) != first_id(second)) == labels


def test_a_region_that_is_ignored_for_every_class_is_no_object():
    def corners(*boxes):
        return [one[:4] for one in labelled_objects(Sample("a", None, 100, 64, list(boxes)))]

    rider, region = Box(*HIGH[0], ignore=True), (1, 2, 30, 40)
    assert corners(rider, Box(ANY_CLASS, *region, ignore=True)) == [(0.7, 0.12, 0.8, 0.4)]
    assert corners(Box("car", *region, ignore=True), Box("bus", *region, ignore=True)) == []


@pytest.mark.parametrize("given", ["polygon", "rle", "mask image"])
def test_an_object_has_the_outline_of_its_mask(tmp_path, given):
    corners, own = (40, 100, 160, 100, 100, 20), np.zeros((120, 200), np.uint8)
    cv2.fillPoly(own, [np.reshape(corners, (3, 2))], 1)
    shape = {"polygon": Shape(polygons=(corners,)), "rle": Shape(rle=encode_rle(own))}.get(given)
    masks = None if shape else {"": Mask(str(put(tmp_path / "mask.png", own * 7 + 3)), 1, (200, 120))}
    sample = Sample("a", None, 200, 120, [Box("dog", 40, 20, 160, 100, shape=shape)], masks=masks)
    view = View(Depth(altitude_m=50).geometry, labelled_objects(sample))
    found = find_scene(np.full((120, 200, 3), 90, np.uint8), view).ground < 128
    assert (found & (own > 0)).sum() / (found | (own > 0)).sum() > 0.95


def test_a_layout_is_found_once_and_its_folder_goes_with_it(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    photo, image = Photo("a", "", Sample("a", None, 96, 64, [Box(*LOW[1])])), picture(0)
    renderer = Renderer({}, depth=DepthSource(Depth()), layouts=LayoutCache())
    first = renderer.scene(image, 0, photo).view
    monkeypatch.setattr("weathersyn.depth.scene.estimate_layout", lambda *_: pytest.fail("it was found again"))
    again = pickle.loads(pickle.dumps(renderer)).scene(image, 1, photo).view
    assert all(np.array_equal(getattr(first, key), getattr(again, key)) for key in ("inverse_depth", "sky", "ground"))
    assert len(list(tmp_path.iterdir())) == 1
    del renderer
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_the_default_horizon_that_an_old_build_recorded_is_no_longer_a_fixed_one():
    assert load_recipe(Path(__file__).parents[1] / "stored/v1-0.2.0/dataset/recipe.yaml").depth.horizon == "auto"
    assert load_recipe("realistic", ["depth.horizon=0.45"]).depth.horizon == 0.45


def test_depth_is_left_alone_where_no_effect_uses_it(build_fog, first_id, tmp_path):
    source = source_with(tmp_path / "source")
    plain = build_fog(source, "conditions={fog: [white_fog]}", out="plain")
    other = build_fog(source, "conditions={fog: [white_fog]}", "depth={horizon: auto, maps: nowhere}")
    assert (fog(other), first_id(other), other.notes) == (fog(plain), first_id(plain), plain.notes)


@pytest.mark.parametrize("horizon", [0.3, "auto"])
def test_a_preview_shows_what_a_build_makes(foggy, tmp_path, horizon):
    source = source_with(tmp_path / "source")
    recipe = foggy("conditions={fog: [depth_fog]}", f"depth.horizon={horizon}")
    built = build(recipe, source, out=tmp_path / "out")
    cells = np.asarray(preview(recipe, source)).reshape(3, 88, -1, 3)[:, 24:, :96]
    for split in "train", "val", "test":
        written = np.asarray(Image.open(built.out / fog(built, "image")[split]))
        assert (cells == written)[:, :40].all(axis=(1, 2, 3)).any()
    assert preview(recipe, source / "test/test.jpg").height == 88


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("{horizon: 200}", "depth.horizon: expected a share .* or auto, got 200"),
        ("{maps: a, model: b/c}", "not both"),
        ("{units_per_metre: 256}", "needs 'maps'"),
        ("{labels: test}", "depth.labels"),
    ],
)
def test_mistakes_in_the_recipe(foggy, setting, message):
    with pytest.raises(WeathersynError, match=message):
        foggy(f"depth={setting}")
