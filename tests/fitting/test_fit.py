"""`fit` on photos whose weather is known."""

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import weathersyn
from weathersyn import WeathersynError
from weathersyn.cli import app
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.effects import Compose, DepthFog, LowLight


def write(folder, step, seeds):
    folder.mkdir(exist_ok=True)
    for seed in seeds:
        scene = cv2.resize(draw_scene(seed).image, (256, 144), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"{seed}.png"), step(scene, seed)[..., ::-1])
    return folder


@pytest.fixture(scope="module")
def clear(tmp_path_factory):
    return write(tmp_path_factory.mktemp("clear"), Compose(), range(30))


def test_recovers_the_weathers_their_shares_and_their_ranges(clear, tmp_path):
    write(tmp_path / "photos", DepthFog(visibility_m=(60, 120), airlight=(0.5, 0.6)), range(100, 120))
    write(tmp_path / "photos", LowLight(exposure=(0.03, 0.06)), range(120, 130))
    (tmp_path / "photos/broken.jpg").write_bytes(b"\xff\xd8 not a photo")
    fitted = weathersyn.fit(tmp_path / "photos", clear, out=tmp_path / "fitted.yaml")
    assert {name: match.photos for name, match in fitted.matches.items()} == {"fog": 20, "night": 10}
    assert fitted.unreadable == ["broken.jpg"]
    assert all(match.gap_after < match.gap_before / 10 for match in fitted.matches.values())
    recipe = weathersyn.load_recipe(tmp_path / "fitted.yaml")
    [fog], [night] = (recipe.conditions[name].effects() for name in ("fog", "night"))
    assert recipe == fitted.recipe
    assert np.sqrt(np.prod(fog.visibility_m)) == pytest.approx(np.sqrt(60 * 120), rel=0.3)
    assert fog.visibility_m[1] < 5 * fog.visibility_m[0]
    assert fog.airlight == pytest.approx((0.5, 0.6), abs=0.05)
    assert np.sqrt(np.prod(night.exposure)) == pytest.approx(np.sqrt(0.03 * 0.06), rel=0.3)
    assert recipe.split_conditions.train["fog"] == pytest.approx(2 * recipe.split_conditions.train["night"], abs=0.002)
    assert cv2.imread(str(tmp_path / "fitted.png")).shape[:2] == fitted.sheet.size[::-1]


def test_the_command_replaces_only_its_own_recipe(clear, tmp_path):
    photos, out = write(tmp_path / "photos", DepthFog(), range(100, 106)), tmp_path / "mine.yaml"
    command = ["fit", str(photos), "--source", str(clear), "--out", str(out), "--weather", "fog"]
    assert CliRunner().invoke(app, command).exit_code == 0
    first = out.read_bytes()
    assert "visibility_m" in CliRunner().invoke(app, command).output
    assert out.read_bytes() == first
    out.write_text("conditions: {clear: []}")
    assert "one that `fit` wrote" in str(CliRunner().invoke(app, command).exception)
    assert out.read_text() == "conditions: {clear: []}"


def test_what_cannot_be_fitted_is_refused(clear, tmp_path):
    with pytest.raises(WeathersynError, match="at least 5 readable photos, got 2"):
        weathersyn.fit(write(tmp_path / "two", Compose(), range(2)), clear)
    with pytest.raises(WeathersynError, match="fog"):
        weathersyn.fit(clear, clear, weathers=["fogg"])
    with pytest.raises(WeathersynError, match="among the source's images"):
        weathersyn.fit(clear, clear, out=clear / "fitted.yaml")
    with pytest.raises(WeathersynError, match="look as clear as the source"):
        weathersyn.fit(clear, clear)
