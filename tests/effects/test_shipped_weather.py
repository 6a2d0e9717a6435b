"""What the shipped recipes promise of their pictures."""

import numpy as np
import pytest

from weathersyn import load_recipe, read_dataset
from weathersyn.datasets.images import load
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.depth.photo import Photo
from weathersyn.depth.source import DepthSource
from weathersyn.effects.contrast import THRESHOLD, ContrastMeter
from weathersyn.render import Renderer


def renderer_of(name):
    recipe = load_recipe(name)
    return Renderer(recipe.synthetic_conditions, recipe.seed, DepthSource(recipe.depth), graded=recipe.graded)


@pytest.mark.parametrize("weather", ["fog", "dust", "rain", "snow", "night", "glare"])
def test_from_level_to_level_only_the_strength_changes(weather):
    renderer = renderer_of("severity")
    for seed in range(4):
        street = draw_scene(seed, 320, 192)
        scene = renderer.scene(street.image, f"street {seed}")
        images, drawn = zip(*(renderer.render(scene, f"{weather}_{level}") for level in range(1, 6)), strict=True)
        assert sum(len({one[0][key] for one in drawn}) > 1 for key in drawn[0][0]) == 1
        meter = ContrastMeter(street.image, [(one.x0, one.y0, one.x1, one.y1) for one in street.objects])
        assert np.diff([meter.contrast_left(image).mean() for image in images]).max() <= 0.01


@pytest.mark.parametrize(
    ("recipe", "condition"), [("realistic", "thick_fog"), ("severity", "fog_3"), ("severity", "dust_3")]
)
def test_nine_real_boxes_in_ten_stay_visible(real_data, recipe, condition):
    renderer, left = renderer_of(recipe), []
    for sample in [one for one in read_dataset(real_data / "road_clear").samples if one.split == "val"][:60]:
        scene = renderer.scene(load(sample), sample.name, Photo(sample.name, "", sample))
        meter = ContrastMeter(scene.image, [box.corners for box in sample.boxes])
        left += meter.contrast_left(renderer.render(scene, condition)[0]).tolist()
    assert np.mean(np.array(left) >= THRESHOLD) >= 0.9
