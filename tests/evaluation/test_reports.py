import base64
import csv
import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.helpers import picture, put
from weathersyn import evaluate, load_results
from weathersyn.reports import pictures
from weathersyn.reports.counterparts import counterparts
from weathersyn.reports.page import page

ODD = "=<img src=x onerror=document.title='ran'> & $5_{a}% | 行人"
PROBE = """<iframe src="report.html" style="width:%dpx;height:800px;border:0" onload="
const page = this.contentDocument, images = [...page.images];
document.title = JSON.stringify([page.documentElement.scrollWidth <= page.documentElement.clientWidth,
  images.length > 10 && images.every(image => image.naturalWidth > 0), page.title != 'ran'])"></iframe>"""


@pytest.fixture
def out(dataset, results_file, tmp_path):
    weak = results_file("weak", lambda image, one: image["condition"] != "fog" or one["category_id"] == 2)
    evaluate(dataset, predictions={ODD: results_file(), "weak": weak}, out=tmp_path / "out")
    return tmp_path / "out"


def test_the_page_opens_with_the_finding_and_needs_nothing_else(out):
    html = (out / "report.html").read_text()
    assert re.search("<h1>In real weather, .* but its lead over weak is within noise.</h1>", html)
    assert "is best with 100.0 mAP50, ahead of weak by 50.0 points" in html
    assert "fog: 12 of 24 objects lost" in html
    assert "<img src=x" not in html
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', html))


def test_names_stay_text(out):
    with open(out / "results.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["model"] for row in rows} == {f"'{ODD}", "weak"}
    [row] = [
        r
        for r in rows
        if [r[key] for key in ("model", "condition", "scope", "metric")] == ["weak", "fog", "all_classes", "map50"]
    ]
    assert [float(row[key]) for key in ("value", "low", "high")] == pytest.approx([0.5] * 3)
    assert r"\textgreater{} \& \$5\_\{a\}\% \textbar{}" in (out / "results.tex").read_text()
    assert r"\> \& \$5\_{a}% \|" in (out / "results.md").read_text()


def test_synthetic_conditions_show_one_scene_and_every_model_the_same_frame(out):
    first, second = (
        {name: own["frame"] for name, own in model["conditions"].items()}
        for model in load_results(out)["models"].values()
    )
    assert [frame["image"] for frame in first.values()] == [frame["image"] for frame in second.values()]
    assert len({first[name]["image"].split("/")[-1].split("__")[0] for name in ("clear", "fog", "night")}) == 1
    assert [[box["class"] for box in second["fog"][key]] for key in pictures.COLOURS] == [["car"], ["person"], []]
    assert (out / "report.html").read_text().count('alt="A test image of night"') == 1


def test_real_weather_has_its_missed_objects_and_stands_beside_the_synthetic(dataset, results_file, tmp_path):
    blind = results_file(keep=lambda image, one: not image["real"])
    results = evaluate(dataset, predictions=blind, out=tmp_path / "out")
    html = (tmp_path / "out/report.html").read_text()
    assert "haze (real): 4 of 4 objects missed" in html
    assert html.count('alt="person, missed in haze"') == 4
    beside = html.split("<h2>Real beside synthetic</h2>")[1].split("<h2>")[0]
    assert re.findall('alt="A test image of (.*?)"', beside) == ["fog", "haze"]
    assert "mAP50 over 4 images: 0.0" in beside
    assert "| mAP50 | clear | fog | haze (real) |" in (tmp_path / "out/results.md").read_text()

    results["dataset"] = str(tmp_path / "moved")
    assert "image/jpeg" not in page(results)


def test_tables_count_the_images(out):
    assert "haze (real)<small>4 images</small>" in (out / "report.html").read_text()
    assert "| images | 12 | 12 | 12 | - | - | 4 |" in (out / "results.md").read_text()
    assert r"images & 12 & 12 & 12 & - & - & 4 \\" in (out / "results.tex").read_text()


@pytest.mark.parametrize(
    ("synthetic", "real", "pairs"),
    [
        ("night rain", "real_night road_rainy Snow", ["night real_night", "rain road_rainy"]),
        ("fog_1 fog_2 dust_1", "hazy_people sand_storm", ["fog_1 fog_2 hazy_people", "dust_1 sand_storm"]),
        ("low_light wet_night", "Night rainy/night", ["low_light Night", "wet_night rainy/night"]),
        ("frost terrain 1", "real-frost rain 2", ["frost real-frost"]),
        ("clear", "real_clear", []),
        ("", "night real_night", []),
    ],
)
def test_conditions_are_paired_by_the_weather_in_their_names(synthetic, real, pairs):
    conditions = {name: {"real": name in real.split()} for name in f"{synthetic} {real}".split()}
    groups = counterparts({"conditions": conditions, "clear": "clear"})
    assert [" ".join(group.synthetic + group.real) for group in groups] == pairs


def test_a_page_of_real_conditions_alone_shows_its_photos_upright(out, tmp_path):
    upright = np.zeros((64, 96, 3), np.uint8)
    upright[:, :48] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.jpg", exif=exif)
    results = load_results(out)
    results.update(dataset=str(tmp_path), clear=None, comparisons=[], models={"weak": results["models"]["weak"]})
    model = results["models"]["weak"]
    for part in results, model:
        part["conditions"] = {"haze": part["conditions"]["haze"]}
    model["means"] = {"real": model["means"]["real"]}
    model["conditions"]["haze"]["frame"]["image"] = "turned.jpg"
    html = page(results)
    [data] = re.findall('image/jpeg;base64,([^"]*)', html)
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
    assert np.abs(shown.astype(int) - upright).mean() < 3
    assert 'viewBox="0 0 96 64"' in html
    assert "Real beside synthetic" not in html


def test_many_conditions_and_models_get_smaller_frames_and_no_more_crops(tmp_path):
    put(tmp_path / "a.png", picture(0, 800, 450))
    example = {"clear": "a.png", "image": "a.png", "bbox": [10, 10, 40, 40], "class": "car"}
    conditions = {f"c{n}": {"frame": example, "lost": {"objects": 9, "examples": [example] * 3}} for n in range(45)}
    models = {name: {"conditions": conditions, "means": {}} for name in "abcde"}
    results = {"dataset": tmp_path, "conditions": conditions, "models": models}
    assert [Image.open(io.BytesIO(frame.jpeg)).width for frame in pictures.frames(results).values()] == [320] * 45
    assert sum(len(group.examples) for groups in pictures.galleries(results, "lost").values() for group in groups) == 60


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("width", [360, 1400])
def test_in_a_browser_it_fits_the_screen_and_shows_every_picture(out, tmp_path, width):
    (out / "probe.html").write_text(PROBE % width)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    flags += "disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run([*command, (out / "probe.html").as_uri()], capture_output=True, text=True, timeout=90).stdout
    assert "<title>[true,true,true]</title>" in shown
