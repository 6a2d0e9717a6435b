"""The five promises of a build."""

import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from PIL import Image

import weathersyn
from tests.helpers import hashes, json_lines, manifest, picture, put, street, voc_xml
from weathersyn import build, load_recipe

PERSON = [("person", 10, 8, 30, 56)]


def splits_by_source(out):
    found = defaultdict(set)
    for line in manifest(out):
        found[line["source"]].add(line["split"])
    return found


@pytest.mark.parametrize("seed", range(5))
def test_copies_and_duplicates_share_a_split(tmp_path, seed):
    source = street(tmp_path / "source", 10)
    for index in range(10):
        original = source / "JPEGImages" / f"s{index:03d}.jpg"
        shutil.copy(original, source / "JPEGImages" / f"same{index}.jpg")
        put(source / "JPEGImages" / f"worse{index}.jpg", Image.open(original), quality=60)
        put(source / "JPEGImages" / f"larger{index}.png", Image.open(original).resize((300, 200)))
        for name, size in ((f"same{index}", (96, 64)), (f"worse{index}", (96, 64)), (f"larger{index}", (300, 200))):
            put(source / "Annotations" / f"{name}.xml", voc_xml(PERSON, size))
    build("bgvp", source, out=tmp_path / "out", seed=seed)
    splits = splits_by_source(tmp_path / "out")
    assert len(splits) == 40
    assert set.union(*splits.values()) == {"train", "val", "test"}
    for index in range(10):
        names = f"s{index:03d}.jpg", f"same{index}.jpg", f"worse{index}.jpg", f"larger{index}.png"
        assert len(set.union(*(splits[f"JPEGImages/{name}"] for name in names))) == 1


def test_a_leak_in_the_sources_own_splits_is_closed_on_the_test_side(tmp_path):
    street(tmp_path / "source/train", 12)
    street(tmp_path / "source/test", 3, first=11)
    built = build("bgvp", tmp_path / "source", out=tmp_path / "out")
    splits = splits_by_source(tmp_path / "out")
    assert splits["test/JPEGImages/s011.jpg"] == {"test"}
    assert "train/JPEGImages/s011.jpg" not in splits
    assert [(p.kind, p.file, p.images, p.boxes) for p in built.problems] == [
        ("leak", "train/JPEGImages/s011.jpg", 1, 2)
    ]


def test_workers_and_location_change_no_byte(tmp_path):
    source = street(tmp_path / "a", 8)
    moved = shutil.copytree(source, tmp_path / "else where" / "b")
    build("published", source, out=tmp_path / "one", workers=1)
    build("published", moved, out=tmp_path / "many", workers=5)
    assert hashes(tmp_path / "one") == hashes(tmp_path / "many")


def test_worker_processes_change_no_byte(tmp_path):
    pytest.importorskip("imgaug")
    source = street(tmp_path / "source", 6)
    recipe = load_recipe("bgvp", ["conditions.frost=[imgaug: {augmenter: imgcorruptlike.Frost}]"])
    build(recipe, source, out=tmp_path / "one", workers=1)
    build(recipe, source, out=tmp_path / "two", workers=2)
    assert hashes(tmp_path / "one") == hashes(tmp_path / "two")


def test_other_images_and_conditions_change_no_pixel_but_the_seed_does(tmp_path):
    def pixels(out):
        return {(line["source"], line["condition"]): line["sha256"] for line in manifest(out)}

    source = street(tmp_path / "source", 5, first=5)
    build(load_recipe("bgvp", ["conditions={rain: [rain], night: [night]}"]), source, out=tmp_path / "small")
    street(source, 5)
    larger = load_recipe("bgvp", ["conditions={snow: [snow], night: [night], rain: [rain]}"])
    build(larger, source, out=tmp_path / "large")
    build(larger, source, out=tmp_path / "reseeded", seed=1)
    assert pixels(tmp_path / "small").items() < pixels(tmp_path / "large").items()
    assert not pixels(tmp_path / "reseeded").items() & pixels(tmp_path / "large").items()


def test_the_manifests_seed_gives_the_image_again(tmp_path):
    source, recipe = street(tmp_path / "source", 3), load_recipe("published", ["output.format=png"])
    build(recipe, source, out=tmp_path / "out")
    for line in manifest(tmp_path / "out"):
        clear = cv2.imread(str(source / line["source"]))[..., ::-1]
        again = recipe.conditions[line["condition"]](clear, seed=int(line["seed"]))
        assert np.array_equal(again, Image.open(tmp_path / "out" / line["image"]))


def test_every_image_and_box_is_written_or_listed(tmp_path):
    source = street(tmp_path / "source", 20)
    images, labels = source / "JPEGImages", source / "Annotations"
    put(images / "s000.jpg", (images / "s000.jpg").read_bytes()[:-300])
    put(images / "s001.jpg", b"not an image")
    (images / "s002.jpg").unlink()
    put(labels / "s003.xml", voc_xml([("person", 5, 5, 5, 20), ("rider", 1, 1, 9, 9)]))
    put(labels / "s004.xml", voc_xml(PERSON * 2))
    before = hashes(source)
    build(load_recipe("ecp", ["max_test_images=2"]), source, out=tmp_path / "out")

    problems = json_lines(tmp_path / "out/problems.jsonl")
    written = [json.loads(path.read_text()) for path in tmp_path.glob("out/annotations/*_clear.json")]
    assert sum(len(file["images"]) for file in written) + sum(p.get("images", 0) for p in problems) == 20
    assert sum(len(file["annotations"]) for file in written) + sum(p.get("boxes", 0) for p in problems) == 40
    assert {p["file"] for p in problems if p["kind"] == "unreadable image"} == {
        "JPEGImages/s000.jpg",
        "JPEGImages/s001.jpg",
    }
    assert hashes(source) == before


def test_conditions_differ_by_weather_alone(tmp_path):
    source = street(tmp_path / "source", 30)
    changes = ["max_test_images=4", "output.max_size=48", "conditions.calm=[night: {probability: 0}]"]
    build(load_recipe("ecp", changes), source, out=tmp_path / "out")
    scenes, tables = defaultdict(dict), Counter()
    for line in manifest(tmp_path / "out"):
        if line["split"] == "test":
            scenes[line["condition"]][line["source"]] = line["sha256"]
            with Image.open(tmp_path / "out" / line["image"]) as image:
                tables[image.size, str(image.quantization)] += 1
    assert len(scenes) == 6
    assert all(found.keys() == scenes["clear"].keys() for found in scenes.values())
    assert scenes["calm"] == scenes["clear"] != scenes["fog"]
    assert [(size, count) for (size, _), count in tables.items()] == [((48, 32), 24)]


def test_a_build_opens_no_socket(tmp_path):
    pytest.importorskip("albumentations")
    put(tmp_path / "source/a.jpg", picture(0))
    script = (
        "import sys, os, weathersyn\n"
        "os.environ.pop('NO_ALBUMENTATIONS_UPDATE')\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and os._exit(9))\n"
        "recipe = weathersyn.load_recipe('published', ['conditions.a=[albumentations: {transform: ToGray}]'])\n"
        "print(weathersyn.build(recipe, 'source', out='out', workers=1).images)"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "10\n"), result.stderr


def test_each_source_is_decoded_in_full_once(tmp_path, monkeypatch):
    flags, real = [], cv2.imdecode
    monkeypatch.setattr(cv2, "imdecode", lambda data, flag: flags.append(flag) or real(data, flag))
    weathersyn.build("published", street(tmp_path / "source", 4), out=tmp_path / "out")
    assert flags.count(cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) == 4
