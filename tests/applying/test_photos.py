import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers import exif, picture, put
from weathersyn import WeathersynError, apply, load_recipe
from weathersyn.effects import DepthFog


def pixels(path):
    return np.asarray(Image.open(path))


@pytest.fixture
def photo(tmp_path):
    return put(tmp_path / "photo.png", picture(0))


def test_a_photo_gets_what_the_effect_gives_in_python(photo, tmp_path):
    expected = DepthFog(visibility_m=60)(picture(0), seed=3)
    apply("depth_fog", photo, tmp_path / "a.png", overrides=["visibility_m=60"], seed=3)
    apply(DepthFog(), photo, tmp_path / "b.png", overrides={"visibility_m": 60}, seed=3)
    assert np.array_equal(pixels(tmp_path / "a.png"), expected)
    assert np.array_equal(pixels(tmp_path / "b.png"), expected)


def test_a_recipes_condition_takes_keys_of_its_own_steps_and_of_the_recipe(photo, tmp_path):
    changes = ["low_light.exposure=0.5", "depth.horizon=0.2"]
    apply("dashcam:night", photo, tmp_path / "night.png", overrides=changes, seed=1)
    recipe = load_recipe("dashcam", ["conditions.night.low_light.exposure=0.5", changes[1]])
    assert np.array_equal(pixels(tmp_path / "night.png"), recipe.conditions["night"](picture(0), 1, depth=recipe.depth))


def test_a_turned_photo_comes_out_upright(tmp_path):
    turned = put(tmp_path / "turned.png", picture(0), exif=exif(6))
    apply("dashcam:clear", turned, tmp_path / "out.png")
    assert np.array_equal(pixels(tmp_path / "out.png"), ImageOps.exif_transpose(Image.open(turned)))


def test_a_folder_keeps_its_tree_and_names_and_lists_what_failed(tmp_path):
    names = ["a.jpg", "deep/er/a.JPG", "deep/b ü.png", "c.webp"]
    for name in names:
        put(tmp_path / "in" / name, picture(0))
    put(tmp_path / "in/labels.txt", "0 0.5 0.5 0.1 0.1")
    put(tmp_path / "in/broken.jpg", "not an image")
    result = apply("depth_fog", tmp_path / "in", tmp_path / "out")
    written = {path.relative_to(tmp_path / "out").as_posix(): path for path in (tmp_path / "out").rglob("*.*")}
    assert sorted(written) == sorted(names)
    assert (result.images, len(result.failed)) == (4, 1)
    assert "broken.jpg" in result.failed[0]
    assert "labels.txt" in result.notes[0]
    assert not np.array_equal(pixels(written["a.jpg"]), pixels(written["deep/er/a.JPG"]))
    assert Image.open(written["c.webp"]).format == "WEBP"


def test_a_folder_of_maps_gives_the_distances(photo, tmp_path):
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/photo.npy", np.full((64, 96), 500.0))
    apply(
        "depth_fog", photo, tmp_path / "out.png", overrides=["visibility_m=50", "unevenness=0"], depth=tmp_path / "maps"
    )
    assert pixels(tmp_path / "out.png").std(axis=(0, 1)).max() < 0.5


def test_no_file_is_lost(photo, tmp_path):
    taken = put(tmp_path / "taken.png", picture(1))
    (tmp_path / "link.png").symlink_to(photo)
    for out, options in (taken, {}), (photo, {"overwrite": True}), (tmp_path / "link.png", {"overwrite": True}):
        with pytest.raises(WeathersynError, match=r"exists|is the input"):
            apply("depth_fog", photo, out, **options)
    with pytest.raises(WeathersynError, match="overlaps"):
        apply("depth_fog", tmp_path, tmp_path / "inside")
    assert np.array_equal([pixels(photo), pixels(taken)], [picture(0), picture(1)])
    apply("depth_fog", photo, taken, overwrite=True)
    assert not np.array_equal(pixels(taken), picture(1))


@pytest.mark.parametrize(
    ("weather", "overrides", "message"),
    [
        ("fog", [], "Did you mean 'depth_fog'"),
        ("rain", ["rate_mm_h=30"], "physical effect 'rainfall'"),
        ("depth_fog", ["visibility=60"], "^depth_fog: unknown key 'visibility'. Did you mean 'visibility_m'"),
        ("dashcam", [], "dashcam:night"),
        ("dashcam:nite", [], "Did you mean 'night'"),
    ],
)
def test_a_mistake_names_what_was_meant(photo, tmp_path, weather, overrides, message):
    with pytest.raises(WeathersynError, match=message):
        apply(weather, photo, tmp_path / "out.png", overrides=overrides)
