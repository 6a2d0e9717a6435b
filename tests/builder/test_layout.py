"""What a built dataset holds, read back by the tools that it is for."""

import json
import logging
import shutil
from collections import Counter
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

from tests.helpers import corners, hashes, manifest, picture, put, street, voc_xml
from weathersyn import build, load_recipe, read_dataset

BOXES = [("Person", 10, 8, 30, 56), ("bus", 40, 30, 90, 60), ("rider", 1, 2, 9, 20), ("dog", 3, 3, 8, 8)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    build("raindet", street(folder / "source", 20, boxes=BOXES), out=folder / "first")
    return Path(shutil.move(folder / "first", folder / "moved"))


def test_the_manifest_lists_every_image_under_a_unique_name(built):
    lines = manifest(built)
    assert {line["image"] for line in lines} == {str(p.relative_to(built)) for p in built.glob("images/*/*/*")}
    assert len({Path(line["image"]).stem for line in lines}) == 60
    assert Counter(line["split"] for line in lines) == {"train": 42, "val": 6, "test": 12}
    for line in lines:
        assert line["image"].startswith(f"images/{line['split']}/{line['condition']}/")
        assert sha256((built / line["image"]).read_bytes()).hexdigest() == line["sha256"]
        assert [step["effect"] for step in line["parameters"]] == [line["condition"]] * (line["condition"] != "clear")


def test_coco_has_the_mapped_classes_and_the_same_ids_in_each_conditions_file(built):
    whole = COCO(built / "annotations/test.json")
    assert [(c["id"], c["name"]) for c in whole.dataset["categories"]] == [(1, "pedestrian"), (2, "vehicle")]
    for id, image in whole.imgs.items():
        assert (built / image["file_name"]).is_file()
        found = [(a["category_id"], a["bbox"], a["iscrowd"]) for a in whole.imgToAnns[id]]
        assert found == [(1, [10, 8, 20, 48], 0), (2, [40, 30, 50, 30], 0), (1, [1, 2, 8, 18], 1)]
    parts = [json.loads((built / f"annotations/test_{c}.json").read_text()) for c in ("clear", "rain", "streak_rain")]
    for key in ("images", "annotations"):
        assert [record for part in parts for record in part[key]] == whole.dataset[key]


def test_stock_ultralytics_reads_it_after_a_move_without_warnings(built, tmp_path, monkeypatch, caplog):
    data = pytest.importorskip("ultralytics.data")
    from ultralytics.utils import LOGGER

    monkeypatch.setattr(data.utils, "check_font", lambda *_: None)  # it would download one
    monkeypatch.setattr(LOGGER, "propagate", True)
    monkeypatch.chdir(tmp_path)
    config = data.utils.check_det_dataset(str(built / "data_rain.yaml"), autodownload=False)
    labels = data.YOLODataset(config["val"], data=config, augment=False).labels
    assert {Path(label["im_file"]).parent for label in labels} == {built / "images/test/rain"}
    assert labels[0]["cls"].ravel().tolist() == [0, 1]  # the rider is an ignore region, so not a positive
    np.testing.assert_allclose(labels[0]["bboxes"] * [96, 64, 96, 64], [[20, 32, 20, 48], [65, 45, 50, 30]], atol=1e-3)
    assert not [r for r in caplog.records if r.levelno >= logging.WARNING and "Slow image access" not in r.message]
    assert "Not for training" in (built / "data_rain.yaml").read_text().splitlines()[0]
    assert len(data.YOLODataset(str(built / "images/train"), data=config, augment=False).labels) == 42


def test_voc_is_written_when_asked(built):
    dataset = read_dataset(built, format="voc")
    assert len(dataset.samples) == 60
    assert corners(dataset.samples[0]) == [
        ("pedestrian", 10, 8, 30, 56),
        ("vehicle", 40, 30, 90, 60),
        ("pedestrian", 1, 2, 9, 20),
    ]
    assert [box.ignore for box in dataset.samples[0].boxes] == [False, False, True]


def test_the_resolved_recipe_builds_the_same_again(built, tmp_path):
    recorded = yaml.safe_load((built / "recipe.yaml").read_text())
    assert recorded["format_version"] == 1
    assert {"weathersyn", "opencv", "numpy", "numba"} < recorded["built_with"].keys()
    build(built / "recipe.yaml", built.parent / "source", out=tmp_path / "again")
    assert hashes(tmp_path / "again").items() <= hashes(built).items()


def test_a_built_dataset_that_is_split_again_keeps_copies_together(built, tmp_path):
    build(load_recipe("raindet", ["seed=5", "conditions={clear: []}"]), built, out=tmp_path / "again")
    assert len({(Path(line["source"]).stem[:4], line["split"]) for line in manifest(tmp_path / "again")}) == 20


def test_the_card_counts_by_split_condition_and_class(built):
    assert "| test | rain | 4 | 4 | 4 | 4 |" in (built / "README.md").read_text()


def test_a_test_only_dataset_offers_no_test_image_for_training(tmp_path):
    build(load_recipe("bgvp", ["split={test: 1.0}"]), street(tmp_path / "source", 3), out=tmp_path / "out")
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert "path" not in config
    assert config["val"] == config["test"] == "images/test"
    assert list((tmp_path / "out" / config["train"]).iterdir()) == []


def test_odd_names_stay_text(tmp_path):
    names = ["no", "1e3", "a|b", "&lt;b&gt;", "行人"]
    for index, stem in enumerate(["a/x", "b/x", "b/X y é", "a/x.1"]):
        put(tmp_path / "source" / f"{stem}.jpg", picture(index))
        put(tmp_path / "source" / f"{stem}.xml", voc_xml([(name, 1, 1, 20, 20) for name in names]))
    build("bgvp", tmp_path / "source", out=tmp_path / "out")
    assert len({path.name.lower() for path in tmp_path.glob("out/images/*/*/*")}) == 20
    expected = ["1e3", "<b>", "a|b", "no", "行人"]
    assert list(yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())["names"].values()) == expected
    assert r"| \<b\> | a\|b |" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize(
    ("recipe", "source", "images", "test_scenes"),
    [("bgvp", "inria", 4510, 288), ("ecp", "road_clear", 1578, 100), ("raindet", "road_clear", 4041, 269)],
)
def test_the_published_recipes_on_real_data(real_data, tmp_path, recipe, source, images, test_scenes):
    result = build(recipe, real_data / source, out=tmp_path / "out")
    assert result.images == len(manifest(tmp_path / "out")) == images
    assert {row.images for row in result.counts if row.split == "test"} == {test_scenes}
    shutil.rmtree(tmp_path / "out")
