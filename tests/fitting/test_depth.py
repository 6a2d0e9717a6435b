"""`fit` weathers its scenes with the depth that a build gives them."""

import numpy as np
import pytest
from typer.testing import CliRunner

import weathersyn
from tests.helpers import picture, put, put_labelled
from weathersyn.cli import app
from weathersyn.depth.source import DepthSource
from weathersyn.effects import DepthFog
from weathersyn.render import Renderer


@pytest.fixture
def folder(tmp_path):
    """Photos of a wall at 10 m in a visibility of 60 m, and clear ones with their maps."""
    wall, fog = np.full((64, 96), 10.0), DepthFog(visibility_m=60)
    put_labelled(tmp_path / "clear", {f"train/{number}.png": picture(number) for number in range(12)})
    for name in ("near", "far"):
        (tmp_path / name).mkdir()
    for number in range(12):
        put(tmp_path / f"photos/{number}.png", fog(picture(number), number, depth=wall))
        np.save(tmp_path / f"near/{number}.npy", wall)
        np.save(tmp_path / f"far/{number}.npy", wall * 4)
    return tmp_path


def test_each_scene_is_found_once_from_its_boxes_and_reaches_every_trial(folder, monkeypatch):
    put_labelled(folder / "clear", {"train/large.png": picture(99, 960, 400)})
    photos, views, rendered = [], [], set()
    view, render = DepthSource.view, Renderer.render

    def watched_view(self, photo, *rest):
        photos.append(photo)
        views.append(view(self, photo, *rest))
        return views[-1]

    def watched_render(self, scene, condition):
        rendered.add(scene.view.objects)
        return render(self, scene, condition)

    monkeypatch.setattr(DepthSource, "view", watched_view)
    monkeypatch.setattr(Renderer, "render", watched_render)
    weathersyn.fit(folder / "photos", folder / "clear", weathers=["fog"], out=folder / "fitted.yaml")
    assert [len(photo.sample.boxes) for photo in photos] == [1] * 13
    assert rendered == {one.objects for one in views}
    assert "\ndepth:" not in (folder / "fitted.yaml").read_text()


def test_the_metres_follow_the_maps_which_the_recipe_names(folder, monkeypatch):
    monkeypatch.chdir(folder)
    weathersyn.build({"conditions": {"clear": []}, "split": {"train": 1}}, "clear", out="built")

    def visibility(source, maps):
        command = f"fit photos --source {source} --weather fog --out recipes/{maps}.yaml --depth {maps}"
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == 0, result.exception
        recipe = weathersyn.load_recipe(f"recipes/{maps}.yaml")
        assert recipe.depth.maps == folder / maps
        return np.mean(recipe.conditions["fog"].effects()[0].visibility_m)

    assert visibility("built", "far") > 1.5 * visibility("clear", "near")
