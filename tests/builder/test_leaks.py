"""Frames, altered copies and our own copies share a split, and unrelated photos do not have to."""

import shutil
from collections import Counter
from itertools import combinations

import cv2
import numpy as np
import pytest

from tests.helpers import coco_json, hashes, manifest, pan, picture, put, put_labelled, recipe_of, street
from weathersyn import WeathersynError, build, convert, inspect, verify
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.builder import splits as placing
from weathersyn.datasets.duplicates.relations import Relations

DRAWN = "split={train: 0.7, val: 0.1, test: 0.2}"
ALTERATIONS = {
    "mirrored": lambda pixels: pixels[:, ::-1],
    "turned": np.rot90,
    "brighter": lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.1),
    "cropped": lambda pixels: pixels[1:-1, 2:-2],
    "letterboxed": lambda pixels: np.pad(pixels, ((16, 16), (0, 0), (0, 0)), constant_values=114),
}


def splits_in(out):
    return {line["source"].removeprefix("images/"): line["split"] for line in manifest(out)}


def built(tmp_path, pictures, *changes):
    return build(recipe_of(*changes), put_labelled(tmp_path / "source", pictures), out=tmp_path / "out")


def least_gap(splits):
    """In frames, between two of different splits."""
    numbered = [(int(name[-8:-4]), split) for name, split in splits.items()]
    return min(abs(a - b) for (a, one), (b, other) in combinations(numbered, 2) if one != other)


def video(count, folder=lambda frame: ""):
    return {f"{folder(n)}drive_{n:04d}.jpg": frame for n, frame in enumerate(pan(0, count))}


@pytest.mark.parametrize("name", ["clip{0:02d}_{1:04d}.jpg", "v{0}/{1:06d}.jpg", "{1}-cam{0}_jpg.rf.a{0}b{1}.jpg"])
def test_each_clip_stays_in_one_split(tmp_path, name):
    clips = [{name.format(clip, n): frame for n, frame in enumerate(pan(clip, 6, step=8))} for clip in range(10)]
    done = built(tmp_path, {name: frame for clip in clips for name, frame in clip.items()})
    splits = splits_in(done.out)
    assert Counter(tuple({splits[name] for name in clip}) for clip in clips) == {
        ("train",): 7,
        ("val",): 1,
        ("test",): 2,
    }
    assert "60 images are the frames of 10 recording(s)" in " ".join(done.notes)
    assert [length for _, _, length in inspect(tmp_path / "source").recordings] == [6] * 10


def test_numbered_photos_split_freely(tmp_path):
    done = built(tmp_path, {f"foggy-{n:03d}.jpg": picture(n) for n in range(100)})
    assert Counter(splits_in(done.out).values()) == {"train": 70, "val": 10, "test": 20}
    assert least_gap({name.replace("-", "0"): split for name, split in splits_in(done.out).items()}) == 1


def test_one_long_recording_is_cut_into_stretches_with_gaps(tmp_path):
    done = built(tmp_path, video(200))
    splits = splits_in(done.out)
    assert list(dict.fromkeys(splits[name] for name in sorted(splits))) == ["val", "train", "test"]
    assert Counter(splits.values()) == {"train": 126, "val": 18, "test": 36}
    assert least_gap(splits) > 10
    assert sum(problem.images for problem in done.problems) == 20
    assert verify(done.out)


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"20240305_{15 + n // 3600}{n // 60:02d}{n % 60:02d}.jpg",
        lambda n: f"drive.mp4#t={n / 4:g}.jpg",
        lambda n: f"{'qwertyuiop'[n // 15]}clip_{n % 15:04d}.jpg",
        lambda n: f"frame_{n:04d}_{n * 7919:08x}.jpg",
        lambda n: f"drive_mp4-{n}_jpg.rf.{n * 7919:x}_jpg.rf.{n * 31:x}.jpg",
    ],
    ids=["clock", "seconds", "clips named by words", "hash", "roboflow twice"],
)
@pytest.mark.parametrize("flips", [False, True])
def test_a_recording_is_followed_under_any_names_and_through_flips(tmp_path, name, flips):
    frames = [frame[:, ::-1] if flips and n % 3 else frame for n, frame in enumerate(pan(0, 150))]
    splits = splits_in(built(tmp_path, {name(n): frame for n, frame in enumerate(frames)}).out)
    assert least_gap({f"{n:04d}.jpg": splits[name(n)] for n in range(150) if name(n) in splits}) > 7
    assert Counter(splits.values())["train"] > 85


def test_a_long_sequence_that_the_labels_name_is_cut_too(tmp_path):
    frames = video(100)
    content = coco_json({name: [(1, 12, 8, 24, 48)] for name in frames})
    for image, (name, frame) in zip(content["images"], frames.items(), strict=True):
        image["video_id"] = 1
        put(tmp_path / "source" / name, np.ascontiguousarray(frame))
    put(tmp_path / "source/labels.json", content)
    out = build(recipe_of(), tmp_path / "source", out=tmp_path / "out").out
    assert (len(set(splits_in(out).values())), least_gap(splits_in(out))) == (3, 6)
    assert verify(out)


def test_a_rebuild_keeps_the_stretches_and_new_frames_go_to_train(tmp_path):
    frames = video(120)
    out = built(tmp_path, dict(list(frames.items())[:100])).out
    files, before = hashes(out), splits_in(out)
    shutil.rmtree(out / "labels/val")
    build(recipe_of(), tmp_path / "source", out=out)
    assert hashes(out) == files
    after = splits_in(built(tmp_path, frames).out)
    assert all(before.get(name, "train") == split for name, split in after.items())
    assert least_gap(after) > 5


def test_a_sources_own_cut_gets_a_gap_and_a_val_split(tmp_path):
    splits = splits_in(built(tmp_path, video(200, lambda frame: "train/" if frame < 160 else "test/")).out)
    assert (Counter(splits.values())["test"], len(set(splits.values()))) == (40, 3)
    assert least_gap(splits) > 10


def test_a_source_that_dealt_its_frames_at_random_is_refused(tmp_path):
    with pytest.raises(WeathersynError, match=r"related to one in another split.*Draw new splits"):
        built(tmp_path, video(60, lambda frame: "train/" if frame % 5 else "test/"))
    assert least_gap(splits_in(build(recipe_of(DRAWN), tmp_path / "source", out=tmp_path / "out").out)) > 5


def test_group_by_decides_in_place_of_the_search(tmp_path):
    splits = splits_in(built(tmp_path, video(100), "group_by={pattern: '_00(.)'}").out)
    assert len({(name[-6], split) for name, split in splits.items()}) == 10
    assert len(splits) == 100


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_an_altered_copy_shares_its_photos_split(tmp_path, alteration):
    photos = {f"{n}.jpg": pan(n, 1)[0] for n in range(20)}
    copies = {f"new/{chr(97 + n)}.jpg": ALTERATIONS[alteration](pixels) for n, pixels in enumerate(photos.values())}
    splits = splits_in(built(tmp_path, photos | copies).out)
    assert [splits[name] for name in copies] == [splits[name] for name in photos]
    assert Counter(splits.values()) == {"train": 28, "val": 4, "test": 8}


@pytest.mark.parametrize("way", ["data.yaml", "voc", "yolo", "coco", "images"])
def test_our_own_copies_share_a_split_when_they_are_a_source(tmp_path, way):
    first = build(
        recipe_of("conditions={fog: [white_fog], dark: [night], sand: [sandstorm]}"),
        street(tmp_path / "source", 20),
        out=tmp_path / "first",
    ).out
    source = first / way
    if way == "images":  # with nothing of ours but the names
        source = shutil.copytree(first / "images", tmp_path / "bare")
    elif way != "data.yaml":
        source = convert(first, tmp_path / way, to=way).out
    splits = splits_in(build(recipe_of(DRAWN, "seed=5"), source, out=tmp_path / "out").out)
    assert len(splits) == 60
    assert len({(name.rpartition("/")[2][:4], split) for name, split in splits.items()}) == 20


@pytest.mark.parametrize("kind", ["frames", "mirrors"])
@pytest.mark.parametrize("has_records", [True, False])
def test_verify_finds_what_the_splitter_would_have_kept_together(tmp_path, monkeypatch, kind, has_records):
    mirrors = {
        f"{chr(97 + n)}{side}.jpg": pan(n, 1)[0][:, ::step] for n in range(20) for side, step in (("l", 1), ("r", -1))
    }

    def unrelated(records):
        alone = [[index] for index in range(len(records))]
        return Relations(records, None, [], alone, [], alone)

    monkeypatch.setattr(placing, "relate", unrelated)
    out = built(tmp_path, video(40) if kind == "frames" else mirrors).out
    if not has_records:  # as in a dataset of 0.2.0
        (out / "scenes.jsonl").unlink()
        lines = (out / "checksums.txt").read_text().splitlines(keepends=True)
        put(out / "checksums.txt", "".join(line for line in lines if "scenes" not in line))
    assert {fault.kind for fault in verify(out).faults} == {"leak"}


def test_val_never_names_the_test_images_beside_a_train_split(tmp_path):
    out = build(recipe_of("split={train: 0.8, test: 0.2}"), street(tmp_path / "source", 10), out=tmp_path / "out").out
    for folder in out, convert(out, tmp_path / "yolo", to="yolo").out:
        assert read_yaml(folder / "data.yaml")["val"] == "images/train"
        assert inspect(folder / "data.yaml").splits == {"train": 16, "test": 4}
        assert verify(out)
