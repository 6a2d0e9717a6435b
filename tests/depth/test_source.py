import pickle

import numpy as np
import pytest
from PIL import Image

from tests.helpers import manifest, picture, put, street, voc_xml
from weathersyn import WeathersynError, build, load_recipe, preview
from weathersyn.datasets.model import Box, Sample
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource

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


@pytest.mark.parametrize("horizon", [0.45, "auto"])
def test_no_val_or_test_pixel_depends_on_its_labels(build_fog, tmp_path, horizon):
    first = build_fog(source_with(tmp_path / "a"), f"depth.horizon={horizon}", out="first")
    second = build_fog(source_with(tmp_path / "b", val=HIGH, test=HIGH), f"depth.horizon={horizon}")
    assert fog(first) == fog(second)
    sources = {"train": "labels", "val": "ground", "test": "ground"}
    assert fog(first, "depth") == {split: {"source": kind} for split, kind in sources.items()}
    assert not any("depth" in line for line in manifest(first.out) if line["condition"] == "clear")


@pytest.mark.parametrize("labels", [True, False])
def test_train_follows_its_labels_unless_told_not_to(build_fog, tmp_path, labels):
    first = fog(build_fog(source_with(tmp_path / "a"), f"depth.labels={labels}"))
    second = fog(build_fog(source_with(tmp_path / "b", train=HIGH), f"depth.labels={labels}"))
    assert [split for split in first if first[split] != second[split]] == ["train"] * labels


def test_ignore_regions_are_not_objects():
    boxes = [Box(*LOW[0]), Box(*HIGH[0], ignore=True)]
    photos = [Photo("a", "", Sample("a", None, 96, 64, own, "train")) for own in (boxes, boxes[:1], boxes[1:])]
    source = pickle.loads(pickle.dumps(DepthSource.prepare(Depth(), photos)[0]))
    both, alone, none = (source.view(photo, 0).objects for photo in photos)
    assert both == alone != none == ()


def test_an_automatic_horizon_is_written_as_a_number_that_builds_the_same(build_fog, first_id, tmp_path):
    source = source_with(tmp_path / "source")
    fixed, auto = build_fog(source, out="fixed"), build_fog(source, "depth.horizon=auto")
    assert load_recipe(auto.out / "recipe.yaml").depth.horizon == pytest.approx(0.66, abs=0.04)
    again = build(auto.out / "recipe.yaml", source, out=tmp_path / "again")
    assert (fog(again), first_id(again)) == (fog(auto), first_id(auto))
    assert fog(fixed)["test"] != fog(auto)["test"]
    assert first_id(fixed) != first_id(auto)
    assert ["depth.horizon=auto" in " ".join(built.notes) for built in (fixed, auto, again)] == [True, False, False]


def test_without_train_an_automatic_horizon_needs_many_images(build_fog, tmp_path):
    source, settings = street(tmp_path / "source", 50, boxes=LOW), ("depth.horizon=auto", "split={test: 1}")
    assert "The boxes imply a horizon at 0.6" in build_fog(source, *settings).notes[-1]
    with pytest.raises(WeathersynError, match="at least 50 images"):
        build_fog(source, *settings, "filter.max_images=49")


def test_depth_is_left_alone_where_no_effect_uses_it(build_fog, first_id, tmp_path):
    source = source_with(tmp_path / "source")
    plain = build_fog(source, "conditions={fog: [white_fog]}", out="plain")
    other = build_fog(source, "conditions={fog: [white_fog]}", "depth={horizon: auto, maps: nowhere}")
    assert (fog(other), first_id(other), other.notes) == (fog(plain), first_id(plain), plain.notes)
    assert first_id(build_fog(source)) == first_id(build_fog(source, "depth.labels=false"))


@pytest.mark.parametrize("horizon", [0.3, "auto"])
def test_a_preview_shows_what_a_test_image_gets(foggy, tmp_path, horizon):
    source = source_with(tmp_path / "source")
    recipe = foggy("conditions={fog: [depth_fog]}", f"depth.horizon={horizon}")
    built = build(recipe, source, out=tmp_path / "out")
    cells = np.asarray(preview(recipe, source)).reshape(3, 88, -1, 3)[:, 24:, :96]
    for split, is_shown in (("test", True), ("val", True), ("train", False)):
        written = np.asarray(Image.open(built.out / fog(built, "image")[split]))
        assert (cells == written)[:, :40].all(axis=(1, 2, 3)).any() == is_shown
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
