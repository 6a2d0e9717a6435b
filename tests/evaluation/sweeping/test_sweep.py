"""`sweep` on a detector whose breaking point is known."""

import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import weathersyn
from tests.helpers import picture, put, voc_xml
from weathersyn import WeathersynError
from weathersyn.cli import app
from weathersyn.evaluation.sweeping.axis import Axis
from weathersyn.evaluation.sweeping.breaking_point import breaking_point, sentence

DETECTOR = '''
def detect(image):
    """Sees the black figure as long as it is darker than grey level 128."""
    return [(30, 10, 60, 50, 0.9, "pedestrian")] if image[20:40, 40:50].mean() < 128 else []

detect.cache_key = "1"
'''
DISTANCES = np.geomspace(5, 80, 21)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep")
    (root / "maps").mkdir()
    for number, distance in enumerate(DISTANCES):
        image = picture(number).copy()
        image[10:50, 30:60] = 0
        put(root / f"source/JPEGImages/{number}.png", image)
        put(root / f"source/Annotations/{number}.xml", voc_xml([("pedestrian", 31, 11, 60, 50)]))
        np.save(root / f"maps/{number}.npy", np.full(image.shape[:2], distance, np.float32))
    overrides = ["conditions={clear: [], dark: [night]}", "split={test: 1}", f"depth.maps={root / 'maps'}"]
    weathersyn.build("published", root / "source", out=root / "built", overrides=overrides)
    put(root / "detector.py", DETECTOR)
    return root


def test_the_breaking_point_in_fog_is_the_one_that_physics_gives(folder):
    air = {"airlight": 0.6, "unevenness": 0, "warmth": 0}
    swept = weathersyn.sweep(folder / "built", f"{folder}/detector.py:detect", settings=air, steps=10)
    # Grey level 128 is 0.216 of white, which the air adds to the median figure at this visibility.
    expected = 2.996 * np.median(DISTANCES) / -np.log(1 - 0.216 / 0.6)
    model = swept.results["models"]["detect"]
    point = model["breaking_points"]["pedestrian"]
    assert point["value"] == pytest.approx(expected, rel=0.08)
    assert point["mildest"] > expected > point["severest"]
    assert swept.findings[0].startswith(
        f"detect loses half its pedestrians below {round(point['value'], -1):g} m visibility"
    )
    assert [one["recall"] for one in model["points"]] == pytest.approx(
        [np.mean(0.6 * (1 - 0.05 ** (DISTANCES / value)) < 0.216) for value in swept.results["values"]], abs=0.05
    )


def test_the_command_writes_a_plot_and_never_takes_one_value_for_another(folder, tmp_path):
    def recalls(values):
        command = ["sweep", f"{folder}/built", "--model", f"{folder}/detector.py:detect", "--effect", "white_fog"]
        result = CliRunner().invoke(app, [*command, "--values", values, "--out", f"{tmp_path}/out", "--scenes", "5"])
        assert result.exit_code == 0, result.exception
        return [
            one["recall"] for one in json.loads((tmp_path / "out/sweep.json").read_text())["models"]["detect"]["points"]
        ]

    assert recalls("0.2,0.4") == [1, 1]
    assert recalls("0.6,0.4") == [1, 0]
    assert cv2.imread(str(tmp_path / "out/sweep.png")).std() > 0


@pytest.mark.parametrize(
    ("recalls", "said"),
    [
        ([0.8, 0.6, 0.2], "m loses half its cars above 30 mm/h (95% interval: 30 to 30)."),
        ([0.8, 0.7, 0.6], "m still finds 75% of its cars at 90 mm/h."),
        ([0.2, 0.1, 0.0], "m has lost 75% of its cars at 1 mm/h already."),
    ],
)
def test_what_is_said(recalls, said):
    axis = Axis.of("rainfall", None, [1, 10, 90], 0, {})
    assert sentence(axis, "m", "car", breaking_point(axis, np.full(5, 0.8), np.repeat([recalls], 5, 0).T)) == said


@pytest.mark.parametrize("effect", [name for name, kind in weathersyn.effects.EFFECTS.items() if not kind.holds_gil])
def test_every_effect_has_a_sweep_that_gets_worse(effect):
    image = cv2.resize(picture(0), (320, 200))
    mildest, *_, severest = Axis.of(effect, None, (), 8, {}).steps

    def signal(step):
        """The scene's contrast that is left, less what was added that is not the scene."""
        weathered = step(image, 1).ravel()
        return np.cov(image.ravel(), weathered)[0, 1] * np.corrcoef(image.ravel(), weathered)[0, 1]

    assert signal(severest) < signal(mildest)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"effect": "fog"}, "depth_fog"),
        ({"parameter": "visibility"}, "visibility_m"),
        ({"parameter": "airlight"}, "give the values of airlight"),
        ({"values": [100, 20, 50]}, "in order"),
        ({"values": [100, -1]}, "from 1 to 100000"),
        ({"settings": {"colour": 1}}, "colour"),
    ],
)
def test_mistakes_are_named(folder, arguments, message):
    with pytest.raises(WeathersynError, match=message):
        weathersyn.sweep(folder / "built", "unused.pt", **arguments)
