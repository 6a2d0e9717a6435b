import json

import numpy as np
import pytest

from tests.helpers import coco_json, manifest, picture, put, street
from weathersyn import build
from weathersyn.datasets.discovery.reading import read_dataset
from weathersyn.effects import Effect
from weathersyn.recipe import Recipe, load_recipe


class LeftVeil(Effect):
    """Leaves 2% of the contrast of `street`'s person, and half of its car's."""

    name = "left_veil"

    def apply(self, image):
        left = np.where(np.arange(image.shape[1]) < 34, 0.02, 0.5)[:, None]
        return np.rint(image * left + 200 * (1 - left)).astype(np.uint8)


def recipe(**settings):
    conditions = {"clear": [], "veil": LeftVeil(), **settings.pop("conditions", {})}
    return Recipe(conditions=conditions, **{"split": {"train": 0.5, "val": 0.25, "test": 0.25}} | settings)


def annotations(out, name):
    return json.loads((out / f"annotations/{name}.json").read_text())["annotations"]


def test_an_erased_box_is_ignored_in_train_alone(tmp_path):
    built = build(recipe(output={"voc": True}), street(tmp_path / "source", 4), out=tmp_path / "out")
    out = built.out
    for line in manifest(out):
        assert line["contrast"] == pytest.approx([1, 1] if line["condition"] == "clear" else [0.02, 0.5], abs=0.015)
        erased = (line["split"], line["condition"]) == ("train", "veil")
        stem = line["image"].removeprefix("images/").removesuffix(".jpg")
        assert len((out / f"labels/{stem}.txt").read_text().splitlines()) == 2 - erased
        assert (out / f"voc/{stem}.xml").read_text().count("<difficult>1") == erased
        content = json.loads((out / f"annotations/{line['split']}.json").read_text())
        [id] = [image["id"] for image in content["images"] if image["file_name"] == line["image"]]
        person, car = (one for one in content["annotations"] if one["image_id"] == id)
        assert person["attributes"] == {"contrast": line["contrast"][0], **({"erased": True} if erased else {})}
        assert (person["iscrowd"], car["iscrowd"], car["attributes"]) == (erased, 0, {"contrast": line["contrast"][1]})
    [row] = [row for row in built.counts if row.erased]
    assert (row.split, row.condition, row.boxes, row.ignored) == ("train", "veil", {"car": 2, "person": 0}, 2)
    assert built.erased == 2
    assert "erased 2 of 8 training boxes" in (out / "README.md").read_text()


@pytest.mark.parametrize(("least", "erased"), [(0, 0), (0.6, 4), (1, 4)])
def test_the_recipe_sets_the_threshold(tmp_path, least, erased):
    assert build(recipe(min_contrast=least), street(tmp_path / "source", 4), out=tmp_path / "out").erased == erased


def test_the_papers_dataset_keeps_every_box():
    assert (load_recipe("bgvp").min_contrast, load_recipe("published").min_contrast) == (0, 0.05)


def test_a_sources_own_attributes_and_regions_are_kept_apart(tmp_path):
    content = coco_json({"a.png": [(1, 10, 8, 20, 48), (1, 5, 5, 20, 40)]})
    content["annotations"][0]["attributes"] = {"contrast": "low", "erased": "no"}
    content["annotations"][1]["iscrowd"] = 1
    for seed, name in enumerate(("source", "real")):
        put(tmp_path / name / "a.png", picture(seed))
        put(tmp_path / name / "labels.json", content)
    chosen = recipe(split={"train": 1}, conditions={"photos": {"path": tmp_path / "real"}})
    built = build(chosen, tmp_path / "source", out=tmp_path / "out")
    own = {"source_contrast": "low", "source_erased": "no"}
    assert annotations(built.out, "train_clear")[0]["attributes"] == own | {"contrast": 1}
    assert annotations(built.out, "test_photos")[0]["attributes"] == own
    assert [one["attributes"].get("erased") for one in annotations(built.out, "train_veil")] == [True, None]
    assert built.erased == 1
    assert ["contrast" in line for line in manifest(built.out)] == [True, True, False]


def test_a_built_dataset_is_measured_afresh_as_a_source(tmp_path):
    first = build(recipe(split={"train": 1}), street(tmp_path / "source", 1), out=tmp_path / "first")
    second = build(Recipe(conditions={"clear": []}, split={"train": 1}), first.out, out=tmp_path / "second")
    [region] = [box for sample in read_dataset(second.out).samples for box in sample.boxes if box.ignore]
    assert region.attributes == {
        "contrast": 1,
        "source_contrast": pytest.approx(0.02, abs=0.015),
        "source_erased": True,
    }
    assert second.erased == 0
