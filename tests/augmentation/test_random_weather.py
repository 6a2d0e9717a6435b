import pickle
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import weathersyn
from tests.augmentation.samples import BOXES, IMAGE, PLUGIN, always
from tests.helpers import put
from weathersyn import RandomWeather, WeathersynError
from weathersyn.depth import scene


@pytest.fixture
def views(monkeypatch):
    """What each search for a scene was told."""
    told, find = [], scene.estimate_layout
    monkeypatch.setattr(scene, "estimate_layout", lambda *given: told.append(given[2]) or find(*given))
    return told


def test_conditions_come_in_the_recipes_shares():
    conditions = {"sunny": [], "a": ["night"], "b": ["white_fog"], "unused": ["night"]}
    train = {"sunny": 0.6, "a": 0.3, "b": 0.1}
    weather = RandomWeather(
        {"conditions": conditions, "split_conditions": {"train": train}, "schedule": {"share": 0.4}}
    )
    counts = Counter(weather(IMAGE, seed=seed).condition for seed in range(1000))
    assert {name: count / 1000 for name, count in counts.items()} == pytest.approx(train, abs=0.04)


def test_a_seed_gives_the_pixels_of_the_condition_in_either_channel_order():
    weather, before = always("sandstorm"), IMAGE.copy()
    expected = weather.recipe.conditions["a"](IMAGE, seed=3)
    assert np.array_equal(weather(IMAGE, seed=3).image, expected)
    assert np.array_equal(weather(IMAGE[..., ::-1], bgr=True, seed=3).image[..., ::-1], expected)
    assert weather(IMAGE[..., 0], boxes=BOXES).image.shape == (48, 64)
    assert np.array_equal(IMAGE, before)


@pytest.mark.parametrize(("min_contrast", "expected"), [(0.05, [False, True]), (0, [True, True])])
def test_keep_tells_which_boxes_are_still_visible(min_contrast, expected):
    weather = always({"white_fog": {"intensity": 1}}, min_contrast=min_contrast)
    assert weather(IMAGE, boxes=BOXES).keep.tolist() == expected
    assert weather(IMAGE, boxes=[]).keep.shape == (0,)


def test_labels_outlines_and_a_map_reach_the_scene(views):
    weather = RandomWeather({"conditions": {"a": ["depth_fog"]}}, share=1, class_names=["person", "bus"])
    masks = [IMAGE[..., 0] < 50, None]
    weather(IMAGE, boxes=BOXES, labels=np.array([0, 1]), masks=masks, depth=np.full((48, 64), 20.0))
    weather(IMAGE, boxes=BOXES, labels=["person", "bus"], polygons=[[(8, 12), (20, 12), (20, 24)], None])
    for view in views:
        assert [(one.kind.height_m, one.outline is not None) for one in view.objects] == [(1.7, True), (3.0, False)]
    assert views[0].measured == pytest.approx(1 / 20)
    always("depth_fog", depth={"labels": False})(IMAGE, boxes=BOXES)
    assert views[2].objects == ()


def test_a_scene_is_found_once_for_a_name_and_only_when_it_is_needed(views):
    weather = always("depth_fog")
    found, kept = (one(IMAGE, boxes=BOXES, name="a", seed=1) for one in (weather, pickle.loads(pickle.dumps(weather))))
    assert np.array_equal(found.image, kept.image)
    assert len(views) == 1
    weather(IMAGE[:, ::-1], boxes=BOXES, name="a")
    assert len(views) == 2, "a mirrored image has another scene"
    mixed = RandomWeather({"conditions": {"fog": ["depth_fog"], "dark": ["night"]}})
    foggy = sum(mixed(IMAGE, seed=seed).condition == "fog" for seed in range(20))
    assert len(views) == 2 + foggy


def test_a_recipes_maps_are_used_or_asked_for(tmp_path, views):
    put(path := tmp_path / "images/a.png", IMAGE)
    np.save(tmp_path / "a.npy", np.full((48, 64), 20.0))
    weather = always("depth_fog", depth={"maps": tmp_path})
    with pytest.raises(WeathersynError, match="there is no map for this image"):
        weather(IMAGE)
    weather.prepared([path])(IMAGE, boxes=BOXES, name=path)
    assert views[0].measured == pytest.approx(1 / 20)
    assert len(views[0].objects) == 2


def test_it_pickles_with_a_users_effect_into_a_process_without_torch(tmp_path):
    put(tmp_path / "dim.py", PLUGIN)
    pickled = pickle.dumps((always("dim", effect_files=tmp_path / "dim.py"), IMAGE))
    code = "import pickle, sys; weather, image = pickle.load(sys.stdin.buffer)\n"
    code += "print(weather(image).image.max(), 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], input=pickled, capture_output=True, check=True)
    assert done.stdout.split() == [b"50", b"False"]


class Draws:
    weather = always("streak_rain")

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.weather(IMAGE).image.tobytes()


@pytest.mark.parametrize("workers", [0, 2])
def test_every_worker_and_epoch_has_its_own_repeatable_weather(workers):
    torch = pytest.importorskip("torch")

    def two_epochs():
        random.seed(0)
        torch.manual_seed(0)
        context = "fork" if workers else None
        loader = torch.utils.data.DataLoader(Draws(), None, num_workers=workers, multiprocessing_context=context)
        return [frame for _ in range(2) for frame in loader]

    first = two_epochs()
    assert len(set(first)) == 8
    assert first == two_epochs()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"boxes": [1, 2, 3, 4]}, r"N rows .* got the shape \(4,\)"),
        ({"boxes": [[30, 8, 10, 12]]}, "x0 <= x1"),
        ({"boxes": [[0, 0, np.nan, 4]]}, "nan"),
        ({"boxes": BOXES, "labels": ["car"]}, "`labels`: expected one for each of the 2 boxes, got 1"),
        ({"seed": {}}, "`seed`: expected a whole number"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(WeathersynError, match=message):
        RandomWeather("ecp")(IMAGE, **given)


def test_a_run_records_what_the_previous_release_did():
    from weathersyn.detectors.training.weather import LiveWeather

    recipe = weathersyn.load_recipe({"conditions": {"clear": [], "a": ["night"]}})
    assert LiveWeather.from_recipe(recipe, 10, None, None).describe() == {
        "conditions": {"a": {"sequence": recipe.conditions["a"].model_dump(mode="json")}},
        "weights": [1.0],
        "share": 0.35,
        "first_epoch": 6,
        "min_contrast": 0.05,
    }
