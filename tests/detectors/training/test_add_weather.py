"""Weather in stock Ultralytics."""

import pickle
import runpy
import zipfile
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset, build_dataloader
from ultralytics.utils.dist import generate_ddp_file

import weathersyn
from tests.helpers import put
from weathersyn import WeathersynError, add_weather
from weathersyn.effects import WhiteFog

WHITE_OUT = {"conditions": {"white": [{"white_fog": {"intensity": 1}}]}, "schedule": {"share": 1}}
TINY = {"imgsz": 64, "batch": 4, "device": "cpu", "plots": False, "amp": False, "augmentations": []}
# The left object is a chequerboard, which weather can erase. The right one is flat, and has no contrast to lose.
CORNERS = "0 0.1 0.2 0.4 0.2 0.4 0.8 0.1 0.8\n1 0.6 0.2 0.9 0.2 0.9 0.8 0.6 0.8\n"
LABELS = {
    "detect": "0 0.25 0.5 0.3 0.6\n1 0.75 0.5 0.3 0.6\n",
    "segment": CORNERS,
    "obb": CORNERS,
    "pose": "0 0.25 0.5 0.3 0.6 0.25 0.5 2\n1 0.75 0.5 0.3 0.6 0.75 0.5 2\n",
}


def write_data(root, task="detect"):
    image = np.full((64, 64, 3), 100, np.uint8)
    image[16:32, 8:24] = 10
    for split in "train", "val":
        for number in range(4):
            put(root / f"images/{split}/{number}.png", image)
            put(root / f"labels/{split}/{number}.txt", LABELS[task])
    put(root / "data.yaml", "train: images/train\nval: images/val\nnames: [person, car]\n")
    return root / "data.yaml"


@pytest.fixture(scope="module")
def model():
    return YOLO("yolov8n.yaml")


def started(model, root, recipe, task="detect", folder="images/train"):
    """The loader of a training whose first epoch has begun, without the cost of a network."""
    data = {"names": {0: "person", 1: "car"}, "kpt_shape": [1, 3], "flip_idx": [0], "path": root}
    settings = get_cfg(overrides={"imgsz": 64, "augmentations": []})
    images = YOLODataset(str(root / folder), 64, hyp=settings, batch_size=4, data=data, task=task)
    trainer = SimpleNamespace(
        train_loader=build_dataloader(images, 4, 0, device="cpu"),
        data=data,
        args=settings,
        stopper=SimpleNamespace(),
        epochs=2,
        epoch=0,
        start_epoch=0,
    )
    add_weather(model, recipe, start=0)
    for event in "on_train_start", "on_train_epoch_start":
        model.callbacks[event][-1](trainer)
    return images


@pytest.mark.parametrize("task", LABELS)
def test_an_erased_object_goes_with_its_shapes_also_in_a_spawned_worker(model, tmp_path, task):
    write_data(tmp_path, task)
    images = pickle.loads(pickle.dumps(started(model, tmp_path, WHITE_OUT, task)))
    label = images.get_image_and_label(0)
    instances = label["instances"]
    assert label["cls"].tolist() == [[1]]
    assert instances.bboxes[:, 0] == pytest.approx([0.75])
    if task == "pose":
        assert instances.keypoints[:, 0, 0] == pytest.approx([0.75])
    elif task != "detect":
        assert len(instances.segments) == 1
        assert instances.segments[..., 0].min() > 0.5
    assert all(images[index]["cls"].all() for index in range(4)), "in every tile of a mosaic"


def test_dust_is_not_blue(model, tmp_path):
    write_data(tmp_path)
    images = started(model, tmp_path, WHITE_OUT | {"conditions": {"sand": ["sandstorm"]}})
    blue, green, red = images.get_image_and_label(0)["img"].mean(axis=(0, 1))
    assert red > green > blue


def test_polygons_and_the_recipes_maps_reach_the_scene(model, tmp_path, monkeypatch):
    from weathersyn.depth import scene

    views, find = [], scene.estimate_layout
    monkeypatch.setattr(scene, "estimate_layout", lambda *given: views.append(given[2]) or find(*given))
    write_data(tmp_path, "segment")
    (tmp_path / "maps").mkdir()
    recipe = WHITE_OUT | {"conditions": {"fog": ["depth_fog"]}, "depth": {"maps": tmp_path / "maps"}}
    with pytest.raises(WeathersynError, match="no depth map for 4 of 4 images"):
        started(model, tmp_path, recipe, "segment")
    for number in range(4):
        np.save(tmp_path / f"maps/{number}.npy", np.full((64, 64), 20.0))
    images = started(model, tmp_path, recipe, "segment")
    for _ in range(2):
        images.get_image_and_label(0)
    [view] = views
    assert view.measured == pytest.approx(1 / 20)
    assert sorted((one.kind.shape, one.outline is not None) for one in view.objects) == [
        ("person", True),
        ("vehicle", True),
    ]


def test_weather_is_not_laid_over_built_weather(model, scenes, tmp_path):
    changes = ["conditions={clear: [], dark: [night]}", "output.max_size=64"]
    root = weathersyn.build("published", scenes, out=tmp_path / "built", overrides=changes).out
    images = started(model, root, WHITE_OUT)
    for index, path in enumerate(images.im_files):
        assert (images.get_image_and_label(index)["img"].min() > 200) == path.endswith("__clear.jpg")


def test_a_training_keeps_the_schedule_through_resume_and_close_mosaic(tmp_path):
    has_weather, in_val = {}, []

    def watch(model):
        def look(trainer):
            shown = trainer.train_loader.dataset.get_image_and_label(0)
            has_weather[trainer.epoch + 1] = bool(shown["img"].min() > 200)
            in_val.append(trainer.test_loader.dataset.get_image_and_label(0)["img"].min() > 200)

        model.add_callback("on_train_epoch_end", look)
        return add_weather(add_weather(model, "ecp"), WHITE_OUT)

    def interrupt(trainer):
        if trainer.epoch == 2:
            raise InterruptedError

    first, last = watch(YOLO("yolov8n.yaml")), tmp_path / "run/weights/last.pt"
    first.add_callback("on_model_save", interrupt)
    with suppress(InterruptedError):
        first.train(data=write_data(tmp_path), epochs=5, close_mosaic=1, val=False, save_dir=tmp_path / "run", **TINY)
    with zipfile.ZipFile(last) as checkpoint:
        [pickled] = [checkpoint.read(name) for name in checkpoint.namelist() if name.endswith("data.pkl")]
    assert b"weathersyn." not in pickled
    watch(YOLO(last)).train(resume=True)
    assert has_weather == {1: False, 2: False, 3: True, 4: True, 5: True}
    assert not any(in_val)
    assert not any("weathersyn" in repr(one) for one in YOLO("yolov8n.yaml").callbacks["on_train_start"])


def test_the_script_that_ultralytics_writes_for_each_gpu_has_the_weather(tmp_path, monkeypatch):
    def first_draw(*given, **named):
        raise InterruptedError

    model = add_weather(YOLO("yolov8n.yaml"), WHITE_OUT, start=0)
    settings = {"model": "yolov8n.yaml", "data": str(write_data(tmp_path)), "save_dir": str(tmp_path / "run"), **TINY}
    trainer = model.task_map["detect"]["trainer"](overrides=settings | {"epochs": 1}, _callbacks=model.callbacks)
    monkeypatch.setattr(WhiteFog, "apply", first_draw)
    monkeypatch.setattr("ultralytics.utils.patches.torch_load", lambda path, **_: torch.load(path, weights_only=False))
    with pytest.raises(InterruptedError):
        runpy.run_path(generate_ddp_file(trainer), run_name="__main__")


def test_what_cannot_work_is_refused(model, monkeypatch):
    with pytest.raises(WeathersynError, match=r"expected an ultralytics\.YOLO, got a DetectionModel"):
        add_weather(model.model, "ecp")
    with pytest.raises(WeathersynError, match="`start`"):
        add_weather(model, "ecp", start=10)
    monkeypatch.setattr(model, "task", "classify")
    with pytest.raises(WeathersynError, match="got classify"):
        add_weather(model, "ecp")
    monkeypatch.setattr("ultralytics.__version__", "8.3.200")
    with pytest.raises(WeathersynError, match=r"8\.4\.190 or newer"):
        add_weather(model, "ecp")
