"""What the network is shown."""

import random

import numpy as np
import pytest
import torch
from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset

import weathersyn
from tests.helpers import coco_json, picture, put
from weathersyn.detectors.training.data import load_training_data
from weathersyn.detectors.training.ultralytics.loader import TrainingImages
from weathersyn.detectors.training.weather import LiveWeather


def images(root, split="train", **settings):
    settings = get_cfg(overrides={"imgsz": 96, "augmentations": [], **settings})
    return TrainingImages(load_training_data(root), split, settings, batch=4, stride=32, stretch=False)


@pytest.mark.parametrize("cache", [False, True])
def test_samples_equal_stock_ultralytics(dataset, tmp_path, cache):
    copy = weathersyn.convert(dataset, tmp_path / "copy", to="yolo").out  # the stock loader writes beside the labels
    settings = get_cfg(overrides={"imgsz": 96, "augmentations": []})
    stock = YOLODataset(
        str(copy / "images/train"), 96, cache, hyp=settings, batch_size=4, data={"names": {0: "a", 1: "b"}}
    )
    drawn = []
    for loader in (stock, images(dataset, cache=cache)):
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002 (Ultralytics draws from it)
        drawn.append([loader[index] for index in range(5)])
    for theirs, ours in zip(*drawn, strict=True):
        assert torch.equal(theirs["img"], ours["img"])
        boxes = (sorted(torch.cat([sample["cls"], sample["bboxes"]], 1).tolist()) for sample in (theirs, ours))
        np.testing.assert_allclose(*boxes, atol=1e-4)


def test_fraction_and_single_cls_pass_through(dataset, train_briefly, tmp_path):
    assert (len(images(dataset, fraction=0.5)), len(images(dataset, "val", fraction=0.5))) == (4, 2)
    run = train_briefly(tmp_path / "run", fraction=0.5, single_cls=True)
    assert weathersyn.load_model(run.best).names == {0: "item"}


def test_albumentations_being_installed_adds_nothing(yolov8n):
    assert weathersyn.load_model(yolov8n.best).args["augmentations"] == []


def test_ignore_regions_are_painted_over_except_under_real_boxes(tmp_path):
    for seed, split in enumerate(("train", "val")):
        labels = coco_json({"a.png": [(1, 10, 10, 20, 20), (1, 20, 20, 40, 30)]})
        labels["annotations"][1]["iscrowd"] = 1
        put(tmp_path / split / "labels.json", labels)
        put(tmp_path / split / "a.png", picture(seed))
    expected = picture(0)
    expected[20:50, 20:60] = 114
    expected[10:30, 10:30] = picture(0)[10:30, 10:30]
    shown = images(tmp_path, cache=True).get_image_and_label(0)
    assert np.array_equal(shown["img"][..., ::-1], expected)
    assert len(shown["cls"]) == 1


def test_weather_is_fresh_in_its_share_and_spares_the_cache(dataset):
    loader = images(dataset, cache=True)
    clear = loader.get_image_and_label(0)["img"].copy()
    loader.weather = LiveWeather.from_recipe(weathersyn.load_recipe("bgvp", ["conditions={a: [rain]}"]), 10, None, None)
    random.seed(0)
    drawn = [loader.get_image_and_label(0)["img"].tobytes() for _ in range(400)]
    weathered = [image for image in drawn if image != clear.tobytes()]
    assert len(set(weathered)) == len(weathered) == pytest.approx(0.35 * 400, abs=25)


def test_weather_is_given_rgb(dataset):
    loader = images(dataset)
    label = loader.get_image_and_label(0) | {"img": np.full((32, 32, 3), 100, np.uint8)}
    sand = LiveWeather.from_recipe(weathersyn.load_recipe("bgvp", ["conditions={a: [sandstorm]}"]), 10, 1, None)
    sand.apply(label)
    blue, green, red = label["img"].mean(axis=(0, 1))
    assert red > green > blue


@pytest.mark.parametrize(
    ("intensity", "min_contrast", "is_kept"), [(0.9, 0.05, True), (0.98, 0.05, False), (1, 0, True)]
)
def test_a_box_that_the_weather_erased_is_not_learned(dataset, intensity, min_contrast, is_kept):
    fog = f"conditions={{a: [white_fog: {{intensity: {intensity}}}]}}"
    loader = images(dataset)
    labelled = len(loader.get_image_and_label(0)["cls"])
    recipe = weathersyn.load_recipe("published", [fog, f"min_contrast={min_contrast}"])
    loader.weather = LiveWeather.from_recipe(recipe, 10, 1, None)
    shown = loader.get_image_and_label(0)
    assert labelled
    assert len(shown["cls"]) == len(shown["instances"]) == labelled * is_kept


def test_physical_weather_follows_the_training_labels(dataset):
    def shown(labels):
        recipe = weathersyn.load_recipe("published", ["conditions={a: [depth_fog]}", f"depth.labels={labels}"])
        loader = images(dataset)
        loader.weather = LiveWeather.from_recipe(recipe, 10, 1, None).prepared(load_training_data(dataset))
        random.seed(0)
        return loader.get_image_and_label(0)["img"]

    assert np.array_equal(shown(True), shown(True))
    assert not np.array_equal(shown(True), shown(False))


def test_the_best_epoch_has_learned_the_weather(train_briefly, tmp_path, monkeypatch):
    from ultralytics.utils.metrics import DetMetrics

    falling = iter(np.linspace(0.9, 0.1, 100))
    monkeypatch.setattr(DetMetrics, "fitness", property(lambda self: float(next(falling))))
    assert train_briefly(tmp_path / "clear", epochs=2).best_epoch == 1
    assert train_briefly(tmp_path / "wet", epochs=5, patience=1, weather="ecp", weather_start=3).best_epoch == 4


def test_weather_is_not_laid_over_built_weather(scenes, tmp_path):
    loader = images(weathersyn.build("bgvp", scenes, out=tmp_path / "built").out, cache=True)
    before = [loader.get_image_and_label(index)["img"] for index in range(len(loader))]
    loader.weather = LiveWeather.from_recipe(weathersyn.load_recipe("published"), 10, 1, None)
    for index, image in enumerate(before):
        changed = not np.array_equal(loader.get_image_and_label(index)["img"], image)
        assert changed == loader.im_files[index].endswith("__clear.jpg")


def test_weather_starts_half_way_and_never_reaches_val(train_briefly, tmp_path, monkeypatch):
    loads, real = [], TrainingImages.get_image_and_label
    monkeypatch.setattr(
        TrainingImages, "get_image_and_label", lambda s, i: loads.append((s.augment, bool(s.weather))) or real(s, i)
    )
    run = train_briefly(tmp_path / "run", epochs=4, weather="ecp", mosaic=0.0)
    assert [weather for training, weather in loads if training] == [False] * 16 + [True] * 16
    assert [weather for training, weather in loads if not training] == [False] * 8
    assert weathersyn.load_model(run.best).record["effects"] == "night overexposure streak_rain white_fog"
