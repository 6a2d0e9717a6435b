"""A build into an earlier one does only what has changed."""

import os
import shutil
from collections import Counter

import pytest

import weathersyn
from tests.helpers import hashes, street
from weathersyn import WeathersynError, build, load_recipe, open_dataset
from weathersyn.builder import build as job
from weathersyn.effects import Night
from weathersyn.render import library_versions

BASE = "conditions={clear: [], dark: [night], fog: [depth_fog]}"


def recipe(*overrides):
    return load_recipe("published", [BASE, *overrides])


@pytest.fixture
def source(tmp_path):
    return street(tmp_path / "source", 10)


@pytest.fixture
def out(source, tmp_path):
    return build(recipe(), source, out=tmp_path / "out").out


def times(out):
    return {path: path.stat().st_mtime_ns for kind in ("images", "labels") for path in (out / kind).rglob("*.*")}


def placing(out):
    return {(line.source, line.split, line.condition) for line in open_dataset(out).lines()}


@pytest.mark.parametrize(
    ("change", "written"),
    [
        ("conditions.pale=[white_fog]", 10),
        ("conditions.dark.night.intensity=0.9", 10),
        ("conditions={clear: []}", 0),
        ("depth.horizon=0.3", 10),
        ("description=other", 0),
        ("output.quality=80", 30),
        ("output.format=png", 30),
        ("output.max_size=48", 30),
        ("output.voc=true", 30),
        ("min_contrast=0.9", 21),
        ("seed=5", 30),
    ],
)
def test_a_changed_recipe_redoes_only_that_and_equals_a_fresh_build(source, out, tmp_path, change, written):
    before = times(out)
    built = build(recipe(change), source, out=out)
    assert built.written == written
    assert sum(before.get(path) != time for path, time in times(out).items()) == 2 * written
    fresh = build(recipe(change), source, out=tmp_path / "fresh").out
    assert hashes(out) == hashes(fresh)
    assert {path.relative_to(out) for path in out.rglob("*")} == {path.relative_to(fresh) for path in fresh.rglob("*")}


def test_with_nothing_changed_the_source_is_not_even_read(source, out, monkeypatch):
    slow = build(recipe("description=again"), source, out=out)
    monkeypatch.setattr(job, "read_sources", None)
    assert build(recipe("description=again"), source, out=out) == slow


def test_a_copy_of_a_build_is_known_without_any_cache(source, out, tmp_path, monkeypatch):
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    monkeypatch.setenv("WEATHERSYN_CACHE", str(out / "README.md"))  # a place that cannot be written
    assert build(recipe(), source, out=copy).written == 0


def test_a_builds_own_recipe_asks_for_nothing_new(source, out):
    assert build(out / "recipe.yaml", source, out=out).written == 0


def test_changed_and_removed_sources(source, out):
    images, labels = sorted((source / "JPEGImages").iterdir()), sorted((source / "Annotations").iterdir())
    shutil.copy(sorted(street(source.with_name("more"), 30).glob("JPEGImages/*"))[-1], images[0])
    labels[1].write_text(labels[1].read_text().replace("person", "car"))
    images[2].unlink()
    labels[2].unlink()
    before = placing(out)
    assert build(recipe(), source, out=out).written == 6
    assert placing(out) == {row for row in before if images[2].name not in row[0]}
    assert weathersyn.verify(out)


@pytest.mark.parametrize("kind", ["images", "labels"])
def test_a_damaged_or_missing_file_is_made_again(source, out, kind):
    expected, (first, second, *_) = hashes(out), sorted((out / kind).rglob("*clear.*"))
    first.write_bytes(first.read_bytes()[::-1])
    second.unlink()
    assert build(recipe(), source, out=out, overwrite=kind == "labels").written == 2
    assert hashes(out) == expected


@pytest.mark.parametrize(
    "overrides",
    [(), ("max_test_images=2",), ("split_conditions.train={clear: 0.5, dark: 0.25, fog: 0.25}",)],
    ids=["drawn", "capped", "dealt"],
)
def test_placed_images_stay_and_new_ones_keep_the_shares(tmp_path, overrides):
    out, seen = tmp_path / "out", set()
    for count in 20, 21, 40, 60:
        source = street(tmp_path / "source", count)
        built = build(recipe(*overrides), source, out=out)
        assert seen <= placing(out)
        assert built.written == len(placing(out) - seen)
        seen = placing(out)
        assert build(recipe(*overrides, "description=again"), source, out=out).written == 0
    splits = Counter(split for _, split in {row[:2] for row in seen})
    assert splits == pytest.approx(
        {"train": 42, "val": 6, "test": 2 if "max_test_images=2" in overrides else 12}, abs=1
    )
    if overrides and "train=" in overrides[0]:
        assert sum(row[1:] == ("train", "clear") for row in seen) == pytest.approx(21, abs=1)


def test_a_carved_val_stays(tmp_path):
    seen = set()
    for count in 25, 45:
        source = street(tmp_path / "source", count)
        stems = [path.stem for path in sorted((source / "JPEGImages").iterdir(), key=lambda path: path.stat().st_ino)]
        (source / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
        if not seen:
            tested = stems[:5]
        (source / "ImageSets/Main/test.txt").write_text("\n".join(tested))
        (source / "ImageSets/Main/train.txt").write_text("\n".join(set(stems) - set(tested)))
        before, seen = seen, placing(build(recipe(), source, out=tmp_path / "out").out)
        assert before <= seen
    assert sum(row[1:] == ("val", "clear") for row in seen) == 4


def test_a_copy_or_a_new_name_of_a_test_image_stays_in_test(source, out):
    tested = [name for name, split, condition in placing(out) if (split, condition) == ("test", "clear")]
    for name, new, change in zip(tested, ("copy", "renamed"), (shutil.copy, shutil.move), strict=True):
        change(source / name, source / f"JPEGImages/{new}.jpg")
        change(
            source / name.replace("JPEGImages", "Annotations").replace(".jpg", ".xml"),
            source / f"Annotations/{new}.xml",
        )
    build(recipe(), source, out=out)
    assert {("JPEGImages/copy.jpg", "test", "clear"), ("JPEGImages/renamed.jpg", "test", "clear")} <= placing(out)


def test_versions_are_never_mixed(source, out, monkeypatch):
    monkeypatch.setattr(Night, "version", 2)
    assert build(recipe(), source, out=out).written == 10
    monkeypatch.setitem(library_versions(), "opencv", "0.0")
    assert build(recipe(), source, out=out).written == 30


def test_a_check_sees_the_whole_dataset_and_can_turn_it_down(source, out):
    def check(folder):
        assert weathersyn.verify(folder).images == 40
        assert weathersyn.verify(folder)
        raise WeathersynError("no")

    before = hashes(out)
    with pytest.raises(WeathersynError, match=r"^no$"):
        build(recipe("conditions.pale=[white_fog]"), source, out=out, check=check)
    assert hashes(out) == before


def test_renumbered_files_keep_their_pictures_splits(source, out):
    def splits():
        return {(line.source_sha256, line.split) for line in open_dataset(out).lines()}

    before = splits()
    for folder, suffix in ("JPEGImages", "jpg"), ("Annotations", "xml"):
        for number in reversed(range(10)):
            (source / f"{folder}/s{number:03d}.{suffix}").rename(source / f"{folder}/s{number + 1:03d}.{suffix}")
    build(recipe(), source, out=out)
    assert splits() == before


def test_a_change_in_a_converted_dataset_below_the_source_is_seen(source, tmp_path):
    for count in 10, 15:
        weathersyn.convert(street(source, count), tmp_path / "parent/converted", to="yolo")
        assert build(recipe(), tmp_path / "parent", out=tmp_path / "out").images == 3 * count


def test_an_effect_that_is_defined_anew_is_drawn_anew(source, tmp_path):
    for level, written in (10, 10), (10, 0), (20, 10):
        cell = {"__name__": "a notebook", "Effect": weathersyn.effects.Effect}
        exec(f"class Flat(Effect):\n name = 'flat'\n def apply(self, image): return image * 0 + {level}", cell)
        assert (
            build(weathersyn.Recipe(conditions={"flat": cell["Flat"]()}), source, out=tmp_path / "out").written
            == written
        )


def test_credits_below_the_card_stay(source, out):
    with open(out / "README.md", "a") as card:
        card.write("Photos by us.\n")
    build(recipe("conditions.pale=[white_fog]"), source, out=out)
    assert (out / "README.md").read_text().endswith("-->\nPhotos by us.\n")
    assert "pale" in (out / "README.md").read_text()


def test_an_edited_label_is_found_though_the_manifest_is_newer(source, out):
    label = next((out / "labels/test/clear").iterdir())
    label.write_text(label.read_text().replace("0 ", "1 ", 1))
    os.utime(out / "manifest.jsonl", (2**32, 2**32))
    with pytest.raises(WeathersynError, match=label.name):
        build(recipe(), source, out=out)
    assert build(recipe(), source, out=out, overwrite=True).written == 1


def test_a_linked_folder_could_hide_stale_files_and_is_refused(source, out, tmp_path):
    (out / "images/train").symlink_to((out / "images/train").rename(tmp_path / "elsewhere"))
    assert not weathersyn.verify(out)
    with pytest.raises(WeathersynError, match="images/train"):
        build(recipe("seed=1"), source, out=out)


@pytest.mark.parametrize("damage", ["manifest.jsonl", "recipe.yaml", ".weathersyn", "cut", "edited"])
def test_a_grown_build_keeps_its_splits_through_damage(source, out, damage):
    expected, manifest = hashes(build(recipe(), street(source, 25), out=out).out), out / "manifest.jsonl"
    if damage in ("cut", "edited"):
        text = manifest.read_text()
        manifest.write_text(text[:5000] if damage == "cut" else text.replace('"split":"test"', '"split":"train"'))
    else:
        shutil.move(out / damage, out.with_name("lost"))
    assert build(recipe(), source, out=out, dry_run=True).removed == 0
    assert hashes(build(recipe(), source, out=out).out) == expected


def test_what_is_deleted_is_counted(source, out):
    assert [build(recipe("conditions={clear: []}"), source, out=out, dry_run=dry).removed for dry in (True, False)] == [
        20,
        20,
    ]
