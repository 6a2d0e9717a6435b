"""Which image goes where, and with which conditions."""

from collections import Counter

import pytest

from tests.helpers import manifest, street
from weathersyn import WeathersynError, build, load_recipe


def placed(tmp_path, recipe="bgvp", *overrides):
    build(load_recipe(recipe, overrides), tmp_path / "source", out=tmp_path / "out")
    return manifest(tmp_path / "out")


def moves(lines):
    return Counter((line["source"].split("/")[0], line["split"]) for line in lines if line["condition"] == "clear")


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (("train", "valid", "test"), {("train", "train"): 10, ("valid", "val"): 10, ("test", "test"): 10}),
        (("train", "test"), {("train", "train"): 9, ("train", "val"): 1, ("test", "test"): 10}),
        (("train", "val"), {("train", "train"): 9, ("train", "val"): 1, ("val", "test"): 10}),
        (("test",), {("test", "test"): 10}),
        (("train",), {("train", "train"): 7, ("train", "val"): 2, ("train", "test"): 1}),
        (("all",), {("all", "train"): 7, ("all", "val"): 2, ("all", "test"): 1}),
    ],
)
def test_the_sources_own_splits(tmp_path, folders, expected):
    for index, folder in enumerate(folders):
        street(tmp_path / "source" / folder, 10, first=10 * index)
    assert moves(placed(tmp_path)) == expected


def test_shares_give_each_training_image_one_condition_and_leave_test_as_it_is(tmp_path):
    street(tmp_path / "source", 46)
    plain, mixed = placed(tmp_path, "ecp"), placed(tmp_path, "ecp-mixed")
    assert Counter(line["condition"] for line in mixed if line["split"] == "train") == {
        "clear": 24, "fog": 2, "rain": 2, "overexposure": 2, "night": 2,
    }  # fmt: skip
    assert {line["condition"] for line in plain if line["split"] != "test"} == {"clear"}
    assert [line for line in mixed if line["split"] == "test"] == [line for line in plain if line["split"] == "test"]


def test_a_pattern_in_the_name_keeps_frames_together(tmp_path):
    street(tmp_path / "source", 60)
    lines = placed(tmp_path, "bgvp", r"group_by.pattern=s(\d\d)")
    assert len({(line["source"][:-5], line["split"]) for line in lines}) == 6
    assert {line["split"] for line in lines} == {"train", "val", "test"}


@pytest.mark.parametrize(("pattern", "message"), [("s0", "only 1 set"), ("video", "applies to no image")])
def test_a_grouping_that_cannot_work_is_an_error(tmp_path, pattern, message):
    street(tmp_path / "source", 6)
    with pytest.raises(WeathersynError, match=message):
        placed(tmp_path, "bgvp", f"group_by.pattern={pattern}")
