import pytest
from filelock import FileLock

from tests.helpers import hashes, put, street
from weathersyn import WeathersynError, build, load_recipe
from weathersyn.effects import Night


@pytest.fixture
def source(tmp_path):
    return street(tmp_path / "source", 4)


@pytest.mark.parametrize("name", ["notes.txt", "recipe.yaml", "images/train/mine.jpg"])
def test_a_folder_that_holds_something_else_is_refused(source, tmp_path, name):
    put(tmp_path / "out" / name, "mine")
    before = hashes(tmp_path / "out")
    with pytest.raises(WeathersynError, match="did not write"):
        build("bgvp", source, out=tmp_path / "out")
    assert hashes(tmp_path / "out") == before


@pytest.mark.parametrize("out", ["source", "source/out", "."])
def test_the_source_is_never_the_output(source, tmp_path, out):
    with pytest.raises(WeathersynError, match="overlaps the source"):
        build("bgvp", source, out=tmp_path / out)


def test_a_rebuild_replaces_only_our_own_files(source, tmp_path):
    build("bgvp", source, out=tmp_path / "out")
    put(tmp_path / "out/runs/notes.txt", "mine")
    put(tmp_path / "out/labels/train/clear.cache", "left by Ultralytics")
    build("ecp", source, out=tmp_path / "out")
    build("ecp", source, out=tmp_path / "fresh")
    found = hashes(tmp_path / "out")
    assert found.pop("runs/notes.txt")
    assert found == hashes(tmp_path / "fresh")


@pytest.mark.parametrize("name", ["images/train/clear/mine.jpg", "data_night.yaml"])
def test_a_rebuild_refuses_to_lose_a_file_that_was_added(source, tmp_path, name):
    build("bgvp", source, out=tmp_path / "out")
    put(tmp_path / "out" / name, "mine")
    before = hashes(tmp_path / "out")
    with pytest.raises(WeathersynError, match=name):
        build("ecp", source, out=tmp_path / "out")
    assert hashes(tmp_path / "out") == before


def test_a_failed_build_leaves_things_as_they_were(source, tmp_path, monkeypatch):
    build("bgvp", source, out=tmp_path / "old")
    before = hashes(tmp_path / "old")
    monkeypatch.setattr(Night, "apply", lambda *_, **__: 1 / 0)
    for out in ("old", "new"):
        with pytest.raises(ZeroDivisionError):
            build("published", source, out=tmp_path / out)
    assert hashes(tmp_path / "old") == before
    assert not (tmp_path / "new").exists()


def test_two_builds_cannot_share_a_folder(source, tmp_path):
    build("bgvp", source, out=tmp_path / "out")
    with FileLock(tmp_path / "out/.weathersyn/lock"), pytest.raises(WeathersynError, match="another weathersyn"):
        build("bgvp", source, out=tmp_path / "out")


def test_a_build_that_would_be_empty_fails(source, tmp_path):
    for image in (source / "JPEGImages").iterdir():
        put(image, image.read_bytes()[:-300])
    with pytest.raises(WeathersynError, match=r"no image of the source is left.*truncated"):
        build("bgvp", source, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_class_map_that_matches_nothing_fails(source, tmp_path):
    with pytest.raises(WeathersynError, match=r"no box is of the classes cat\. The source has car, person"):
        build(load_recipe("bgvp", ["classes={cat: [kitten]}"]), source, out=tmp_path / "out")
