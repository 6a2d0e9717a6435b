"""Each page's examples, run in order in a folder of their own, where demo scenes stand in for the reader's data."""

import ast
import json
import re
import shutil
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

import weathersyn
from tests.applying.test_video import video
from tests.docs.pages import PAGES, ROOT, blocks, commands
from tests.helpers import put
from weathersyn.cli import app
from weathersyn.demonstration import run as demonstration
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.effects import DepthFog

TINY = {"epochs": 1, "imgsz": 64, "batch": 4, "device": "cpu"}
SMALL_SCENE = 192, 128


class StandIns:
    """What an example may use without making it. Each is made once, when it is first needed."""

    def __init__(self, root):
        self.root = root
        self.makers = {
            "DATASET": self.dataset,
            "YOUR_DATASET": self.dataset,
            "PHOTOS": self.foggy_photos,
            "clear-dataset": self.clear,
            "weathered": self.weathered,
            "FOLDER_WITH_BOTH": self.manifest_and_recipe,
            "runs/yolov8n": lambda out: weathersyn.train(self["weathered"], "yolov8n", out=out, **TINY),
            "runs/vpcw": lambda out: weathersyn.train(self["weathered"], "vpcw-yolo", out=out, **TINY),
            "other.json": self.predictions,
            "photo.jpg": lambda out: put(out, draw_scene(0, *SMALL_SCENE).image),
            "drive.mp4": lambda out: video(out, times=range(3)),
        }

    def __getitem__(self, name):
        if not (path := self.root / name).exists():
            self.makers[name](path)
        return path

    def clear(self, out):
        demonstration.write_scenes(scenes := self.root / "scenes", 10)
        changes = ["conditions={clear: []}", "split={train: 0.6, val: 0.2, test: 0.2}", "output.max_size=192"]
        weathersyn.build("published", scenes, out=out, overrides=changes)

    def dataset(self, out):
        weathersyn.convert(self["clear-dataset"], out, to="yolo")

    def weathered(self, out):
        weathersyn.build("bgvp", self["DATASET"], out=out)

    def foggy_photos(self, out):
        for seed in range(100, 105):
            put(out / f"{seed}.jpg", DepthFog(visibility_m=60)(draw_scene(seed, *SMALL_SCENE).image, seed))

    def manifest_and_recipe(self, out):
        for name in "manifest.jsonl", "recipe.yaml":
            put(out / name, (self["weathered"] / name).read_bytes())

    def predictions(self, out):
        truth = json.loads((self["weathered"] / "annotations/test.json").read_bytes())["annotations"]
        put(out, [{key: box[key] for key in ("image_id", "category_id", "bbox")} | {"score": 0.9} for box in truth])

    def provide(self, code):
        """Copy into the working directory those that `code` names, other than as its output."""
        for name in self.makers:
            is_named = re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w-])", code)
            if (
                is_named
                and not re.search(rf'(--out |out="){re.escape(name)}(?![\w-])', code)
                and not Path(name).exists()
            ):
                (shutil.copytree if self[name].is_dir() else shutil.copy)(self[name], name)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    return StandIns(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Where a page's Python runs, with training and the demo cut short."""
    train = weathersyn.train

    def train_briefly(*args, settings=None, **given):
        given = {key: value for key, value in given.items() if key not in TINY}
        return train(*args, settings={**(settings or {}), **TINY}, **given)

    monkeypatch.setattr(weathersyn, "train", train_briefly)
    monkeypatch.setattr("weathersyn.study.train", train_briefly)
    monkeypatch.setattr(demonstration, "_SCENES_TO_TRAIN", 12)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    module.image = draw_scene(0, *SMALL_SCENE).image
    return module


def check_command(program, *arguments):
    """Whether the command is of a known kind. Of installs, `make` and the benchmarks, only the names are checked."""
    if program == "weathersyn":
        get_command(app).commands[arguments[0]].make_context(arguments[0], list(arguments[1:]))
    elif program == "make":
        assert set(arguments) <= set(re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text()))
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(re.findall(r"\w+", arguments[-1].partition("[")[2])) <= set(extras)
    elif " ".join([program, *arguments]).startswith("python -m benchmarks."):
        assert find_spec(arguments[1])
    else:
        return False
    return True


def run_command(words, stand_ins):
    stand_ins.provide(" ".join(words))
    result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def load_recipe(block):
    """A block without conditions shows only some keys."""
    is_whole = {"conditions", "extends"} & set(yaml.safe_load(block.code))
    code = block.code if is_whole else block.code + "conditions: {clear: []}\n"
    assert weathersyn.load_recipe(put(Path("example.yaml"), code)).conditions


def run_block(page, block, module, stand_ins):
    if block.file:
        put(Path(block.file), block.code)
    if block.language == "console":
        for words in commands(block.code):
            assert check_command(*words) or block.excuse, "put <!-- not run: REASON --> above this block"
            if words[0] == "weathersyn" and not block.excuse:
                run_command(words, stand_ins)
    elif block.language == "python":
        tree = ast.increment_lineno(ast.parse(block.code), block.line)
        if not block.excuse:
            stand_ins.provide(block.code)
            exec(compile(tree, page, "exec"), vars(module))
    elif block.language == "yaml" and block.excuse:
        assert yaml.safe_load(block.code)
    elif block.language == "yaml":
        load_recipe(block)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page.read_text("utf-8"))], ids=lambda path: path.name
)
def test_examples_work(page, module, stand_ins):
    for block in blocks(page.read_text("utf-8")):
        try:
            run_block(page, block, module, stand_ins)
        except Exception as error:
            error.add_note(f"in the example at {page.relative_to(ROOT)}:{block.line}")
            raise
