import shutil

import numpy as np
import pytest
from PIL import Image

from tests.helpers import picture, put, street
from weathersyn import WeathersynError, build, load_recipe, preview
from weathersyn.reports import sheets


def test_the_sheet_shows_what_a_build_writes_with_the_boxes_on_it(tmp_path):
    recipe = load_recipe("bgvp", ["conditions={rain: [rain]}", "output.format=png"])
    source = street(tmp_path / "source", 1, boxes=[("person", 10, 8, 30, 56)])
    build(recipe, source, out=tmp_path / "out")
    cell = np.asarray(preview(recipe, source))[-64:, :96]
    rows, columns = np.nonzero((cell != Image.open(next(tmp_path.glob("out/images/*/rain/*")))).any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (10, 8, 30, 56)


def test_a_bare_image_needs_none_of_the_recipes_classes(tmp_path):
    photo = put(tmp_path / "photo.png", picture(0, 960, 640))
    preview("ecp", photo, out=tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").width >= 5 * 480
    with pytest.raises(WeathersynError, match="among the source's images"):
        preview("ecp", photo, out=photo)


@pytest.fixture
def source(tmp_path):
    return street(tmp_path / "source", 1, boxes=[("person", 10, 8, 30, 56)])


def test_without_boxes_the_sheet_has_a_builds_pixels(source, tmp_path):
    recipe = {"conditions": {"fog": ["depth_fog"]}, "output": {"format": "png"}}
    build(recipe, source, out=tmp_path / "out")
    cell = np.asarray(preview(recipe, source, boxes=False))[-64:, :96]
    assert np.array_equal(cell, Image.open(next(tmp_path.glob("out/images/*/fog/*"))))


@pytest.fixture
def titles(monkeypatch):
    """Give the rows of titles on a sheet, by painting each cell in a grey of its own."""
    names = []

    def cell(pixels, title, outlines=()):
        names.append(title)
        return Image.new("RGB", (10, 10), (255 - names.index(title),) * 3)

    monkeypatch.setattr(sheets, "cell", cell)
    return lambda sheet: [
        " ".join(names[255 - grey] for grey in row.tolist() if grey > 200) for row in np.asarray(sheet)[::10, ::14, 0]
    ]


def test_a_graded_recipe_has_a_row_for_each_weather(source, titles):
    fog = [f"fog_{level}" for level in range(1, 8)]
    recipe = {"conditions": {name: [] for name in ("clear", "rain-1", *fog, "rain-2", "glare")}, "graded": True}
    by_weather = ["clear glare", "rain-1 rain-2", " ".join(fog)]
    by_scene = ["clear rain-1 fog_1 fog_2", "fog_3 fog_4 fog_5 fog_6", "fog_7 rain-2 glare"]
    assert titles(preview(recipe, source)) == by_weather
    assert titles(preview(recipe, source, rows="scenes")) == by_scene
    assert titles(preview(recipe | {"graded": False}, source)) == by_scene
    assert titles(preview(recipe | {"graded": False}, source, rows="weathers")) == by_weather
    assert titles(preview({"conditions": {"fog_1": [], "fog_2": []}, "graded": True}, source)) == ["fog_1 fog_2"]
    with pytest.raises(WeathersynError, match="Did you mean 'weathers'"):
        preview(recipe, source, rows="weather")


def test_the_scene_is_shown_though_no_effect_uses_depth_and_changes_no_weather(source):
    recipe = {"conditions": {"rain": ["rain"]}}
    plain, shown = (np.asarray(preview(recipe, source, show_scene=show)) for show in (False, True))
    windows = np.lib.stride_tricks.sliding_window_view(shown[-64:], (64, 96, 3))[0, :, 0]
    assert (windows == plain[-64:, :96]).all(axis=(1, 2, 3)).any()
    distance = shown[-64:, :96].sum(axis=2)
    assert distance[-1, 60] > distance[40, 60]  # nearer is brighter


def test_only_labelled_objects_get_an_outline(tmp_path):
    image = np.full((240, 320, 3), 150, np.uint8)
    image[80:200, 100:140] = 20
    photo = put(tmp_path / "source/images/a.png", image)
    put(tmp_path / "source/labels/a.txt", f"0 0.375 {140 / 240} 0.125 0.5")

    def pink(location):
        sheet = np.asarray(preview({"conditions": {"clear": []}}, location, show_scene=True))
        red, green, blue = sheet[-240:, 324:644].astype(int).transpose(2, 0, 1)
        return np.nonzero((red > green + 100) & (blue > green + 80))

    rows, columns = pink(tmp_path / "source")
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == pytest.approx((100, 80, 140, 200), abs=4)
    assert not len(pink(shutil.copy(photo, tmp_path))[0])
