import json
import shutil

import numpy as np
import pytest

from tests.helpers import manifest, put
from weathersyn import evaluate
from weathersyn._utils.seeds import derive_seed
from weathersyn.scoring.bootstrap import resample

BANDS = {"<5%": (0, 0.04), "5-20%": (0.05, 0.19), "20-50%": (0.2, 0.49), ">=50%": (0.5, 1)}


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "copy")


def test_recall_by_band_equals_a_count_by_hand(copy, tmp_path):
    rng, content = np.random.default_rng(0), json.loads((copy / "annotations/test.json").read_text())
    images = {image["id"]: image for image in content["images"]}
    predictions, objects = [], []
    for one in content["annotations"]:
        about = images[one["image_id"]]["attributes"]
        contrast, fate = rng.choice(np.ravel(list(BANDS.values()))), rng.choice(["hit", "hit", "unsure", "beside"])
        one["iscrowd"] = int(about["scene"] == content["images"][0]["attributes"]["scene"] and one["category_id"] == 1)
        one["attributes"] = {"contrast": float(contrast)}
        x, y, width, height = one["bbox"]
        box, score = [x - width * 0.4 * (fate == "beside"), y, width, height], 0.1 if fate == "unsure" else 0.8
        predictions.append(
            {"image_id": one["image_id"], "category_id": one["category_id"], "bbox": box, "score": score}
        )
        if not one["iscrowd"]:
            objects.append((about["condition"], about["scene"], one["category_id"], contrast, fate == "hit"))
    put(copy / "annotations/test.json", content)
    file = put(tmp_path / "model.json", predictions)
    model = evaluate(copy, predictions=file, out=tmp_path / "out", resamples=200)["models"]["model"]

    in_clear = {(scene, label): hit for condition, scene, label, _, hit in objects if condition == "clear"}
    scenes = sorted({scene for scene, _ in in_clear})
    draws = dict(zip(scenes, resample(len(scenes), 200, derive_seed(0, *scenes))[:, 1:].astype(int), strict=True))
    reported = {(name,): model["conditions"][name] for name in ("fog", "night")}
    for names, scores in (reported | {("fog", "night"): model["means"]["synthetic"]}).items():
        for band, (low, high) in BANDS.items():
            own = [(s, label, hit) for name, s, label, left, hit in objects if name in names and low <= left <= high]
            total, hits = sum(draws[s] for s, _, _ in own), sum(draws[s] * hit for s, _, hit in own)
            got = scores["visibility"][band]
            assert got["boxes"] == len(own)
            assert got["recall"] == pytest.approx(np.mean([hit for _, _, hit in own]))
            assert got["clear_recall"] == pytest.approx(np.mean([in_clear[s, label] for s, label, _ in own]))
            assert got["recall_ci"] == pytest.approx(np.percentile(hits[total > 0] / total[total > 0], [2.5, 97.5]))
    assert not any("visibility" in model["conditions"][name] for name in ("clear", "haze"))
    faint = model["means"]["synthetic"]["visibility"]["<5%"]
    for name in ("results.md", "report.html"):
        text = (tmp_path / "out" / name).read_text().partition("By visibility")[2]
        assert f"5% (n = {faint['boxes']})" in text
        assert f"{100 * faint['recall']:.1f}" in text
    assert f"model,,,,visibility,<5%,recall,{faint['recall']}" in (tmp_path / "out/results.csv").read_text()


def test_a_band_without_objects_has_no_score(dataset, results_file):
    bands = evaluate(dataset, predictions=results_file())["models"]["model"]["conditions"]["night"]["visibility"]
    assert sum(band["boxes"] for band in bands.values()) == 24
    assert (bands["<5%"]["boxes"], bands["<5%"]["recall"], bands["<5%"]["recall_ci"]) == (0, None, None)
    assert {band["recall"] for band in bands.values() if band["boxes"]} == {1}


def test_a_dataset_from_before_contrast_was_measured_is_scored_without_it(copy, results_file, tmp_path):
    """Its annotations may have a `contrast` all the same, which is then its source's."""
    lines = ({key: value for key, value in line.items() if key != "contrast"} for line in manifest(copy))
    put(copy / "manifest.jsonl", "\n".join(map(json.dumps, lines)))
    results = evaluate(copy, predictions=results_file(), out=tmp_path / "out")
    assert results["models"]["model"]["conditions"]["fog"]["map50"] == pytest.approx(1)
    assert "visibility" not in json.dumps(results["models"])
    assert "By visibility" not in "".join(
        (tmp_path / "out" / name).read_text() for name in ("results.md", "report.html")
    )
