import json
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageColor
from typer.testing import CliRunner

from tests.evaluation.explanation.patches import patch_finder, patch_model, scene
from tests.helpers import coco_json, put
from weathersyn import WeathersynError, evaluate, explain, load_results
from weathersyn.cli import app
from weathersyn.evaluation.explanation.explain import Request, explain_test_set
from weathersyn.evaluation.explanation.scenes import named_scenes, pick_scenes, read_test_set
from weathersyn.evaluation.explanation.sheet import DETECTED, TRUTH


def test_the_command_shows_shared_scenes_and_real_ones(dataset, yolov8n, tmp_path):
    arguments = [dataset, "--model", f"a={yolov8n}", "--model", f"b={yolov8n}", "--count", 1, "--measure", 2]
    done = CliRunner().invoke(app, ["explain", *map(str, arguments), "--out", str(tmp_path)], catch_exceptions=False)
    summary = json.loads((tmp_path / "explanation.json").read_text())
    assert (summary["format_version"], summary["notes"]) == (1, [])
    shown = [(panel["condition"], panel["model"]) for panel in summary["panels"]]
    assert shown == [(condition, model) for condition in ("clear", "night", "haze") for model in "ab"]
    assert len({panel["scene"] for panel in summary["panels"][:4]}) == 1
    assert summary["panels"][-1]["scene"] in ("s100", "s101")
    heat = summary["models"]["a"]["conditions"]["haze"]["heat"]
    assert (heat["images"], heat["share_ci"]) == (2, None)
    assert f"{100 * heat['share']:.1f} [chance {100 * heat['chance']:.1f}]" in done.stdout
    assert "a was read at model.9" in done.stdout
    assert Image.open(tmp_path / "sheet.png").height == 3 * (64 + 24) + 2 * 25


def test_the_sheet_has_truth_and_confident_detections_and_shows_in_jupyter(dataset):
    def colours(**options):
        result = explain_test_set(read_test_set(dataset, ["clear"]), [patch_model()], Request(**options), False)
        return {colour for _, colour in Image.open(BytesIO(result._repr_png_())).getcolors(1 << 24)}

    def detect(image):
        return [(4, 4, 40, 60, 0.21, "person"), (50, 4, 90, 60, 0.19, "person"), (50, 4, 90, 60, 0.9, "dog")]

    assert ImageColor.getrgb(DETECTED) in colours(measure=0)
    result = explain(dataset, detect, method="lime", samples=10, conditions=["clear"])
    assert [one.corners[0] for one in result.panels[0].detections] == [4]
    cell = np.asarray(result.sheet)[25 + 24 :]
    assert [tuple(cell[40, x]) for x in (4, 144)] == [ImageColor.getrgb(colour) for colour in (DETECTED, TRUTH)]


@pytest.mark.parametrize(
    ("attributes", "occluded"),
    [({}, "pair.png"), ({"occluded": True}, "one.png"), ({"visible": 0.4}, "one.png"), ({"occlusion": 0.1}, "one.png")],
)
def test_scenes_by_crowding_and_by_stated_occlusion_or_else_overlap(tmp_path, attributes, occluded):
    boxes = {
        "one.png": [(1, 5, 5, 20, 20)],
        "pair.png": [(1, 5, 5, 20, 20), (1, 10, 5, 20, 20)],
        "row.png": [(1, x, 5, 20, 20) for x in (0, 30, 60)],
        "empty.png": [],
    }
    labels = coco_json(boxes)
    labels["annotations"][0]["attributes"] = attributes
    for seed, name in enumerate(boxes):
        put(tmp_path / name, scene(seed, size=(96, 64)))
    conditions = read_test_set(put(tmp_path / "labels.json", labels)).conditions

    def picked(pick, count=1):
        return [one.name for one in pick_scenes(conditions, pick, count, 0)]

    assert (picked("crowded", 2), picked("occluded")) == (["row.png", "pair.png"], [occluded])
    assert picked("random", 9)[3:] == ["empty.png"]
    assert [one.name for one in named_scenes(conditions, ["row", "one.png", "row.png"])] == ["row.png", "one.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gradcam"}, "unknown method 'gradcam'.*eigencam, lime"),
        ({"method": "eigencam"}, "patch_finder has no layers.*method='lime'"),
        ({"method": "eigencam", "samples": 100}, "`samples` is for `method='lime'`"),
        ({"layer": 9}, "`layer` is for `method='eigencam'`"),
        ({"conditions": "nigth"}, "unknown condition 'nigth'. Did you mean 'night'"),
        ({"scenes": "s100", "conditions": "clear"}, "unknown scene 's100'.*10 scenes"),
        ({"scenes": "s100", "pick": "crowded"}, "neither `pick` nor `count`"),
        ({"pick": "busy"}, "unknown pick 'busy'"),
        ({"samples": 0}, "samples: expected 10 or more"),
        ({"threshold": 20}, "threshold: expected a score"),
        ({"at": [3]}, "at: expected a pixel's x and y"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(dataset, tmp_path, options, message):
    with pytest.raises(WeathersynError, match=message):
        explain(dataset, patch_finder, out=tmp_path / "out", **{"method": "lime"} | options)
    assert not (tmp_path / "out").exists()


def test_neither_the_dataset_nor_a_users_folder_is_written_to(dataset, tmp_path):
    put(tmp_path / "notes.txt", "mine")
    for out, message in ((tmp_path, "did not write"), (dataset / "images/heat", "overlaps the source")):
        with pytest.raises(WeathersynError, match=message):
            explain(dataset, patch_finder, method="lime", out=out)


def test_eval_adds_the_heat_only_when_asked(dataset, yolov8n, tmp_path):
    models = {"<b>net": yolov8n, "function": patch_finder}
    results = evaluate(dataset, models, out=tmp_path, explain=True, resamples=10, device="cpu")
    assert load_results(tmp_path) == results
    own = results["models"]["<b>net"]["conditions"]
    assert {name: one["heat"]["images"] for name, one in own.items()} == {"clear": 10, "night": 10, "haze": 2}
    assert "heat" not in results["models"]["function"]["conditions"]["clear"]
    assert "function has no layers that EigenCAM can read, and so no heat share." in results["notes"]
    page = (tmp_path / "report.html").read_text()
    assert "model.9 of &lt;b&gt;net" in page
    assert '<img class="sheet"' in page
    assert "<b>" not in page
    assert ",heat,,share," in (tmp_path / "results.csv").read_text()
    assert Image.open(tmp_path / results["explanation"]["sheet"]).format == "JPEG"

    with pytest.raises(WeathersynError, match="`explain=True` needs a model whose layers"):
        evaluate(dataset, patch_finder, explain=True)
    assert "explanation" not in evaluate(dataset, patch_finder, resamples=10)
