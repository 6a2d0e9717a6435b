"""Models that are given as objects, and what using them leaves behind in the process."""

import os
import subprocess
import sys

import pytest
import torch
from ultralytics import YOLO

import weathersyn
from weathersyn import WeathersynError


@pytest.mark.parametrize("load", [weathersyn.load_model, YOLO], ids=["ours", "YOLO"])
def test_a_loaded_model_scores_as_its_file_and_is_left_alone(dataset, yolov8n, load):
    model = load(yolov8n.best)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    results = weathersyn.evaluate(dataset, {"object": model, "file": yolov8n}, resamples=1, device="cpu", cache=False)
    assert results["models"]["object"]["conditions"] == results["models"]["file"]["conditions"]
    assert model.state_dict().keys() == before.keys()
    assert all(torch.equal(tensor, before[name]) for name, tensor in model.state_dict().items())


@pytest.mark.parametrize("load", [weathersyn.load_model, YOLO], ids=["ours", "YOLO"])
def test_a_loaded_model_is_checked_for_test_scenes_too(scenes, yolov8n, load, tmp_path):
    whole = weathersyn.build({"split": {"test": 1}, "conditions": {"clear": []}}, scenes, out=tmp_path / "whole")
    with pytest.raises(WeathersynError, match="was trained or validated on 10 of"):
        weathersyn.evaluate(whole, load(yolov8n.best), device="cpu")


def in_new_process(code):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("YOLO", "OMP", "NO_ALB"))}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_training_leaves_the_environment_as_it_was(dataset, tmp_path):
    in_new_process(
        "import os, cv2, torch, weathersyn\n"
        "os.environ['ULTRALYTICS_API_KEY'] = 'own'\n"
        "before = dict(os.environ)\n"
        f"weathersyn.train({str(dataset)!r}, 'yolov8n', out={str(tmp_path / 'run')!r}, epochs=1, imgsz=64)\n"
        "assert dict(os.environ) == before, set(os.environ.items()) ^ set(before.items())"
    )


def test_a_torchvision_model_is_scored_without_ultralytics(dataset):
    in_new_process(
        "import sys; sys.modules['ultralytics'] = None\n"
        "import torchvision, weathersyn\n"
        "model = torchvision.models.get_model('ssdlite320_mobilenet_v3_large', weights_backbone=None, num_classes=3)\n"
        "model.classes = ['background', 'pedestrian', 'car']\n"
        f"assert weathersyn.evaluate({str(dataset)!r}, model, resamples=1, device='cpu').models['SSD']"
    )
