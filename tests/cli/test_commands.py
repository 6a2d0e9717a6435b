import subprocess
import sys

import pytest

from tests.helpers import manifest, put, street
from weathersyn.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a command in `tmp_path`, and return its exit status or error message, and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["weathersyn", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "weathersyn", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numba", "numpy", "cv2"}


def test_build_applies_its_options_and_keeps_progress_off_standard_output(run, tmp_path):
    street(tmp_path / "source", 5)
    status, printed = run(
        "build", "ecp", "--source", "source", "--out", "out", "--seed", 4, "--set", "output.format=png"
    )
    assert status == 0
    assert "Wrote 9 images" in printed.out
    assert "weathering" in printed.err
    assert "weathering" not in printed.out
    assert all(line["image"].endswith(".png") for line in manifest(tmp_path / "out"))
    assert "\nseed: 4\n" in (tmp_path / "out/recipe.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build bgvp --source nowhere --out out", "nowhere: no such file"),
        ("build bgvp --out out", "give a dataset with --source"),
        ("build bgvp --source source --out out --set seed", "expected KEY=VALUE"),
        ("build bgvp --source source --out out --format yolov8", "Did you mean 'yolo'"),
        ("build bgvp --source source --out file/out", "Not a directory"),
        ("preview bgvp --source source --out sheet.pdf", "expected the name of an image"),
        ("demo --out source", "did not write"),
    ],
)
def test_a_mistake_is_a_message(run, tmp_path, arguments, message):
    street(tmp_path / "source", 2)
    put(tmp_path / "file", "")
    assert message in run(*arguments.split())[0]


def test_list_names_effects_and_recipes(run):
    status, printed = run("list")
    assert status == 0
    assert {"radial_fog", "ecp-mixed"} < set(printed.out.split())


def test_the_demo_builds_and_its_next_step_works(run, tmp_path):
    status, printed = run("demo", "--out", "demo", "--no-train")
    assert status == 0
    assert len(manifest(tmp_path / "demo/dataset")) == 60 * 9
    assert "Repaired or left out" not in printed.out
    suggestion = next(line for line in printed.out.splitlines() if "weathersyn preview" in line)
    assert run(*suggestion.split()[1:])[0] == 0
    assert (tmp_path / "sheet.png").is_file()
