"""`verify`, and making a dataset again from its manifest."""

import json
import shutil
import subprocess
import sys

import cv2
import pytest

from tests.helpers import hashes, put, street
from weathersyn import WeathersynError, build, evaluate, load_recipe, verify
from weathersyn.effects import Night

RECIPE = load_recipe("published", ["conditions={clear: [], dark: [night], fog: [depth_fog]}", "output.voc=true"])


@pytest.fixture
def source(tmp_path):
    return street(tmp_path / "source", 10)


@pytest.fixture
def out(source, tmp_path):
    return build(RECIPE, source, out=tmp_path / "out").out


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "weathersyn", *arguments], capture_output=True, text=True)


def shared(out):
    folder = out.with_name("shared")
    folder.mkdir()
    for name in "manifest.jsonl", "recipe.yaml":
        shutil.copy(out / name, folder)
    return folder


def as_released_first(out):
    """Without the hashes of labels and annotations, so that only their content can give a fault away."""
    lines = [json.loads(line) for line in (out / "manifest.jsonl").read_text().splitlines()]
    put(out / "manifest.jsonl", "\n".join(json.dumps(line | {"labels_sha256": "", "key": ""}) for line in lines))
    (out / "checksums.txt").unlink()


def test_any_file_that_is_changed_or_missing_is_named(out):
    assert verify(out).faults == []
    names = [
        name
        for name in hashes(out)
        if name.count("/") < 2
        and not name.startswith(("annotations/train", "annotations/val"))
        and name not in ("README.md", "manifest.jsonl")
    ]
    names += [
        next(name for name in hashes(out) if name.startswith(f"{kind}/val/dark"))
        for kind in ("images", "labels", "voc")
    ]
    for name in (name for name in names if not name.startswith(".")):
        content = (out / name).read_bytes()
        (out / name).write_bytes(
            content + b"\n\n" * (name != "checksums.txt") + b"0  data.yml" * (name == "checksums.txt")
        )
        assert not verify(out), name
        (out / name).unlink()
        assert any(name in str(fault) for fault in verify(out).faults), name
        (out / name).write_bytes(content)


def test_the_command_exits_non_zero_on_a_fault(out):
    assert command("verify", out).returncode == 0
    put(out / "images/test/clear/mine.jpg", "mine")
    result = command("verify", out)
    assert result.returncode
    assert "images/test/clear/mine.jpg: is not in the manifest" in result.stdout


@pytest.mark.parametrize("rows", ["", "0 0.5 0.5 0.1 0.1\n", "a b", "nan nan nan nan nan\n" * 2])
def test_labels_are_held_against_the_annotations(out, rows):
    as_released_first(out)
    assert verify(out)
    next((out / "labels/test/clear").iterdir()).write_text(rows)
    assert [fault.kind for fault in verify(out).faults] == ["labels"]


def test_an_image_of_another_size_than_its_labels(out):
    image = next((out / "images/test/dark").iterdir())
    cv2.imwrite(str(image), cv2.imread(str(image))[:-8])
    assert [fault.kind for fault in verify(out).faults] == ["changed file", "labels"]


def test_leaks_are_found_by_source_and_by_sight(out):
    trained, tested = (next((out / f"images/{split}/clear").iterdir()) for split in ("train", "test"))
    cv2.imwrite(str(tested), cv2.imread(str(trained)), [cv2.IMWRITE_JPEG_QUALITY, 70])
    assert any(fault.kind == "leak" and "shows the same" in fault.message for fault in verify(out).faults)
    lines = [json.loads(line) for line in (out / "manifest.jsonl").read_text().splitlines()]
    put(out / "manifest.jsonl", "\n".join(json.dumps(line | {"source_sha256": "0" * 64}) for line in lines))
    assert any(fault.kind == "leak" and "source image" in fault.message for fault in verify(out).faults)


def test_a_manifest_gives_the_same_dataset_though_a_fresh_build_would_not(source, out, tmp_path):
    build(RECIPE, street(source, 25), out=out)
    larger = street(tmp_path / "theirs", 30)
    result = command(
        "build", "--from-manifest", shared(out) / "manifest.jsonl", "--source", larger, "--out", tmp_path / "again"
    )
    assert "All 75 images and their labels are the same" in result.stdout, result.stderr
    differing = {name for name, _ in hashes(out).items() ^ hashes(tmp_path / "again").items()}
    assert differing == {"README.md", "problems.jsonl", "checksums.txt"}
    assert hashes(build(RECIPE, source, out=tmp_path / "fresh").out / "images").keys() != hashes(out / "images").keys()


def test_a_source_in_another_layout_is_found_by_content(source, out, tmp_path):
    (source / "JPEGImages").rename(source / "images")
    assert build(source=source, out=tmp_path / "again", from_manifest=shared(out)).comparison.is_same


def test_other_sources_are_refused_and_other_labels_reported(source, out, tmp_path):
    folder, label = shared(out), next((source / "Annotations").iterdir())
    label.write_text(label.read_text().replace("person", "car"))
    result = command("build", "--from-manifest", folder, "--source", source, "--out", tmp_path / "again")
    assert result.returncode
    assert "3 of 30 label files differ" in result.stderr
    next((source / "JPEGImages").iterdir()).unlink()
    with pytest.raises(WeathersynError, match="lacks, or has other bytes for, 1 of its 10"):
        build(source=source, out=tmp_path / "none", from_manifest=folder)
    assert not (tmp_path / "none").exists()


def test_under_other_versions_it_says_how_close(source, out, tmp_path, monkeypatch):
    apply = Night.apply
    monkeypatch.setattr(Night, "apply", lambda *given, **drawn: apply(*given, **drawn) ^ 1)
    assert not build(source=source, out=tmp_path / "unexplained", from_manifest=out).comparison.is_explained
    monkeypatch.setattr(Night, "version", 2)
    comparison = build(source=source, out=tmp_path / "again", from_manifest=out).comparison
    assert (len(comparison.other_images), comparison.mean_difference, comparison.largest_difference) == (10, 1 / 3, 1)
    assert comparison.is_explained
    assert "effect night 2, not 1" in str(comparison)


@pytest.mark.parametrize("edit", [('"condition":"dark"', '"condition":"../dark"'), ('"split":"val"', '"split":".."')])
def test_a_manifest_cannot_send_files_elsewhere(source, out, tmp_path, edit):
    manifest = shared(out) / "manifest.jsonl"
    manifest.write_text(manifest.read_text().replace(*edit))
    with pytest.raises(WeathersynError, match=r"do not fit the recipe|in no split"):
        build(source=source, out=tmp_path / "again", from_manifest=manifest)


def test_a_manifest_that_lost_lines_is_refused(source, out, tmp_path):
    manifest = shared(out) / "manifest.jsonl"
    manifest.write_text("".join(manifest.read_text().splitlines(True)[:12]))
    with pytest.raises(WeathersynError, match="has 12 images, but its recipe was built with 30"):
        build(source=source, out=tmp_path / "again", from_manifest=manifest)


def test_an_evaluation_names_images_that_have_changed(out):
    shutil.copy(next((out / "images/test/clear").iterdir()), next((out / "images/test/fog").iterdir()))
    notes = evaluate(out, {"m": lambda image: [(1, 1, 9, 9, 0.5, "person"), (1, 1, 9, 9, 0.5, "car")]})["notes"]
    assert any(note.startswith("1 test images have changed") for note in notes)
