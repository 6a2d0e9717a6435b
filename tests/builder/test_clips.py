"""Steady weather through a dataset's sequences."""

import shutil
from pathlib import Path

from tests.helpers import hashes, manifest, pan, put_labelled
from weathersyn import build
from weathersyn.datasets.duplicates.sequences import frame_numbers

RECIPE = {"split": {"test": 1}, "conditions": {"fog": ["depth_fog"], "night": ["night"]}, "steady_fps": 25}


def two_clips(root):
    frames = {
        f"{clip}_{number:03}.jpg": frame for seed, clip in enumerate("ab") for number, frame in enumerate(pan(seed, 8))
    }
    put_labelled(root, frames)
    return root


def visibilities(built):
    found = {}
    for line in manifest(built.out):
        if line["condition"] == "fog":
            found.setdefault(Path(line["source"]).name[0], set()).add(line["parameters"][0]["visibility_m"])
    return found


def test_each_sequence_has_one_draw_and_its_frames_know_their_place(tmp_path):
    source = two_clips(tmp_path / "source")
    steady = build(RECIPE, source, out=tmp_path / "steady")
    first, second = visibilities(steady).values()
    assert len(first) == len(second) == 1
    assert first != second
    assert [line["parameters"][0]["frame"] for line in manifest(steady.out) if line["condition"] == "night"] == [
        *range(8)
    ] * 2
    assert len(visibilities(build(RECIPE | {"steady_fps": None}, source, out=tmp_path / "plain"))["a"]) == 8


def test_a_steady_build_is_finished_and_reproduced_with_the_same_bytes(tmp_path):
    source = two_clips(tmp_path / "source")
    whole = build(RECIPE, source, out=tmp_path / "whole", workers=2)
    shutil.copytree(whole.out, tmp_path / "holed")
    for path in sorted((tmp_path / "holed/images/test/fog").iterdir())[3::4]:
        path.unlink()
    assert hashes(build(RECIPE, source, out=tmp_path / "holed", workers=1).out) == hashes(whole.out)
    again = build(source=source, out=tmp_path / "again", from_manifest=whole.out)
    assert hashes(again.out / "images") == hashes(whole.out / "images")


def test_with_shares_a_sequence_keeps_one_condition(tmp_path):
    shares = {"split_conditions": {"train": {"fog": 0.5, "night": 0.5}}}
    built = build(RECIPE | shares | {"split": {"train": 1}}, two_clips(tmp_path / "source"), out=tmp_path / "out")
    assert len({(Path(line["source"]).name[0], line["condition"]) for line in manifest(built.out)}) == 2


def test_frames_are_counted_by_the_number_that_tells_them_apart():
    assert frame_numbers([f"aachen_000003_{number:06}_leftImg8bit.png" for number in (19, 4, 30)]) == [19, 4, 30]
    assert frame_numbers(["c.jpg", "a.jpg", "b.jpg"]) == [2, 0, 1]
