import json

import pytest
from typer.testing import CliRunner

from tests.datasets.layouts import driving, general
from tests.helpers import put, street, voc_xml
from weathersyn.cli import app


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_inspect_prints_only_json_when_asked(tmp_path):
    driving.kitti(tmp_path)
    found = json.loads(run("inspect", tmp_path, "--json"))
    counts = {"format": "kitti", "images": 2, "boxes": 2, "ignored": 1, "classes": {"Car": 1, "Pedestrian": 1}}
    assert counts.items() <= found.items()
    assert {problem["file"] for problem in found["problems"]} == {
        "testing/image_2/000000.png",
        "training/image_3/000000.png",
    }


@pytest.mark.parametrize(("options", "shown"), [([], 10), (["--all"], 12)])
def test_inspect_lists_problems_with_file_and_line(tmp_path, options, shown):
    put(street(tmp_path, 1) / "Annotations/s000.xml", voc_xml([("[red]", x, 1, 200, 9) for x in range(12)]))
    printed = run("inspect", tmp_path, *options)
    assert "Annotations/s000.xml:2: the '[red]' box (0, 1, 200, 9)" in printed
    assert printed.count("was clipped") == shown


def test_convert_applies_its_options(tmp_path):
    general.cvat_tracks(tmp_path / "source")
    (tmp_path / "source/images").rename(tmp_path / "stills")
    options = "--to", "VOC", "--format", "cvat", "--images", tmp_path / "stills", "--frame-step", 2, "--labels-only"
    assert "Wrote 0 boxes of 1 images" in run("convert", tmp_path / "source", tmp_path / "out", *options)
    assert [path.name for path in tmp_path.glob("out/*/frame*")] == ["frame_000001.xml"]
