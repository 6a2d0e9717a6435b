import csv
import os
import re
import shutil
import subprocess

import pytest

from weathersyn import evaluate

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
    page = (out / "report.html").read_text()
    assert re.search("<h1>In real weather, .* but its lead over weak is within noise.</h1>", page)
    assert "is best with 100.0 mAP50, ahead of weak by 50.0 points" in page
    assert "fog: 12 of 24 objects lost" in page
    assert "<img src=x" not in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("width", [360, 1400])
def test_in_a_browser_it_fits_the_screen_and_shows_every_picture(out, tmp_path, width):
    (out / "probe.html").write_text(PROBE % width)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    flags += "disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run([*command, (out / "probe.html").as_uri()], capture_output=True, text=True, timeout=90).stdout
    assert "<title>[true,true,true]</title>" in shown
