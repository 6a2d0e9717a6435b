"""A dataset cannot run code, write outside the output, exhaust memory or end in a traceback."""

import os
import tempfile
import zipfile

import pytest

from tests.datasets.layouts import general
from tests.helpers import coco_json, hashes, put, put_images, street, voc_xml
from weathersyn import convert, inspect, load_recipe, read_dataset
from weathersyn.datasets.discovery import archives
from weathersyn.errors import WeathersynError


def test_a_download_script_and_a_cache_are_never_run(tmp_path):
    general.ultralytics(tmp_path)
    marker = tmp_path / "ran"
    put(tmp_path / "data.yaml", f"train: images/train\nval: gone\nnames: [a, b]\ndownload: open('{marker}', 'w')\n")
    put(tmp_path / "labels/train.cache", f"cos\nmkdir\n(S'{marker}'\ntR.")
    assert read_dataset(tmp_path).classes == ["a", "b"]
    put(tmp_path / "data.yaml", f"names: !!python/object/apply:os.mkdir ['{marker}']\n")
    with pytest.raises(WeathersynError, match="not valid YAML"):
        read_dataset(tmp_path)
    assert not marker.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_not_expanded(tmp_path, encoding):
    put_images(tmp_path, "a.jpg")
    entity = f'<!DOCTYPE annotation [<!ENTITY e SYSTEM "{put(tmp_path / "private", "x").as_uri()}">]>'
    put(tmp_path / "a.xml", (entity + voc_xml([("&e;", 1, 1, 9, 9)])).encode(encoding))
    with pytest.raises(WeathersynError, match="entities"):
        read_dataset(tmp_path)


def test_yaml_aliases_cannot_explode(tmp_path):
    levels = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    with pytest.raises(WeathersynError, match="expands to more than"):
        read_dataset(put(tmp_path / "data.yaml", f"l0: &l0 [a]\n{levels}names: *l11\n"))


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where zips are unpacked, deep enough for an escape to stay in sight."""
    folder = tmp_path / "deep/tmp"
    folder.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("member", ["../../../x.jpg", r"..\..\..\x.jpg", "{}/x.jpg"])
def test_a_zip_cannot_write_outside_its_folder(tmp_path, temporary, member):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as zipped:
        zipped.writestr(member.format(tmp_path), b"x")
    with pytest.raises(WeathersynError, match="points outside"):
        read_dataset(tmp_path / "data.zip")
    assert list(hashes(tmp_path)) == ["data.zip"]


def test_a_zip_leaves_nothing_behind_whatever_its_name(tmp_path, temporary):
    put_images(tmp_path, "a.jpg")
    with zipfile.ZipFile(tmp_path / "...zip", "w") as zipped:
        zipped.write(tmp_path / "a.jpg", "a.jpg")
    assert inspect(tmp_path / "...zip").images == 1
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("members", "message"), [({"a.jpg": bytes(1 << 20)}, "200 times"), ({"a": "", "a/b": ""}, "cannot be unpacked")]
)
def test_a_zip_that_cannot_be_unpacked(tmp_path, monkeypatch, members, message):
    monkeypatch.setattr(archives, "_ALWAYS_FINE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    with pytest.raises(WeathersynError, match=message):
        read_dataset(tmp_path / "data.zip")


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_no_file_name_leads_outside_the_output(tmp_path, to):
    names = ["../../../x.jpg", f"{tmp_path}/y.jpg", r"..\..\z.jpg", "..", "a/..", "a\0b.jpg", "n" * 300 + ".jpg", "/"]
    source = put(tmp_path / "source/x.json", coco_json({name: [(1, 1, 1, 8, 8)] for name in names}, [(1, "../c")]))
    assert convert(source, tmp_path / "deep/er/out", to=to).images == len(names)
    assert {name for name in hashes(tmp_path) if not name.startswith("deep/er/out/")} == {"source/x.json"}


@pytest.mark.parametrize("name", ["../x", "a/b", "..", r"a\b"])
def test_no_condition_name_leads_outside_the_output(name):
    with pytest.raises(WeathersynError, match="becomes part of file names"):
        load_recipe("bgvp", [f"conditions={{'{name}': []}}"])


@pytest.mark.parametrize(
    ("layout", "file", "size"),
    [
        (general.roboflow_coco, "train/_annotations.coco.json", 5 << 30),
        (general.rtts, "Annotations/AM_Bing_211.xml", 300 << 20),
        (general.darknet, "train.txt", 300 << 20),
        (general.darknet, "obj.names", 300 << 20),
        (general.ultralytics, "data.yaml", 2 << 20),
    ],
)
def test_a_file_past_its_limit_is_refused_unread(tmp_path, layout, file, size):
    layout(tmp_path)
    os.truncate(tmp_path / file, size)  # sparse, so it takes no room
    with pytest.raises(WeathersynError, match=rf"{file}: .* MB"):
        read_dataset(tmp_path)


def test_links_that_loop_or_lead_nowhere(tmp_path):
    street(tmp_path, 2)
    (tmp_path / "JPEGImages/loop").symlink_to(tmp_path)
    (tmp_path / "JPEGImages/s001.jpg").unlink()
    for name in ("JPEGImages/s001.jpg", "classes.txt", "old.yaml"):
        (tmp_path / name).symlink_to(tmp_path / "gone")
    with pytest.raises(WeathersynError, match=r"classes\.txt: cannot be read"):
        read_dataset(tmp_path)
    (tmp_path / "classes.txt").unlink()
    assert [(p.kind, p.file) for p in read_dataset(tmp_path).problems] == [("unreadable image", "JPEGImages/s001.jpg")]
