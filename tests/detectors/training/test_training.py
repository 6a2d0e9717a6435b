import csv
import json
import math
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from ultralytics import YOLO

import weathersyn
from tests.helpers import hashes, json_lines, manifest, put, recipe_of
from weathersyn import WeathersynError, load_model
from weathersyn.detectors.layouts import LAYOUTS
from weathersyn.detectors.training.presets import PRESETS
from weathersyn.detectors.training.ultralytics.trainer import Trainer
from weathersyn.effects import WhiteFog

COMMAND = [sys.executable, "-m", "weathersyn"]


def results(out):
    with open(out / "results.csv") as file:
        return list(csv.DictReader(file))


def same_weights(first, second, prefix=""):
    a, b = load_model(first).state_dict(), load_model(second).state_dict()
    return all(torch.equal(a[name], b[name]) for name in a if name.startswith(prefix))


@pytest.mark.parametrize("model", [*LAYOUTS, "yolov5n", "yolov6n", "yolov9t", "yolov10n", "yolo11n", "yolo26n"])
def test_each_network_trains(train_briefly, tmp_path, model):
    run = train_briefly(tmp_path / "run", model, imgsz=192)
    losses = [float(value) for key, value in results(run.out)[0].items() if "train/" in key]
    assert len(losses) == 3
    assert all(0 < loss < math.inf for loss in losses)
    assert load_model(run.best).names == load_model(run.last).names == {0: "pedestrian", 1: "car"}


def test_rt_detr_trains(train_briefly, tmp_path):
    run = train_briefly(tmp_path / "run", "rtdetr-l", imgsz=128)
    assert 0 < float(results(run.out)[0]["train/giou_loss"]) < math.inf
    assert type(load_model(run.out)).__name__ == "RTDETRDetectionModel"


def test_a_network_overfits_a_few_images(dataset, train_briefly, tmp_path):
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (tmp_path / "few" / kind / split).mkdir(parents=True)
            for path in sorted((dataset / kind / "train/clear").iterdir())[:4]:
                shutil.copy(path, tmp_path / "few" / kind / split)
    still = dict.fromkeys(("mosaic", "scale", "translate", "fliplr", "hsv_h", "hsv_s", "hsv_v"), 0.0)
    schedule = {"epochs": 120, "imgsz": 256, "nbs": 4, "optimizer": "AdamW", "lr0": 0.003, "val": False}
    run = train_briefly(tmp_path / "run", "cbam-yolov8n", tmp_path / "few", **schedule, **still)
    config = put(tmp_path / "few/data.yaml", "train: images/train\nval: images/val\nnames: ['0', '1']")
    # Padded as in training: it has learned these pictures by heart, place and all.
    assert YOLO(run.last).val(data=config, rect=False, plots=False, project=tmp_path).box.map50 > 0.7


def test_the_seed_decides_the_weights(train_briefly, yolov8n, tmp_path):
    assert same_weights(yolov8n.last, train_briefly(tmp_path / "same", epochs=2).last)
    assert not same_weights(yolov8n.last, train_briefly(tmp_path / "other", epochs=2, seed=1).last)


def test_a_run_records_its_settings_and_source_images(yolov8n, dataset):
    record = json.loads((yolov8n.out / "run.json").read_text())
    assert (record["settings"]["imgsz"], record["settings"]["augmentations"], record["weights"]) == (64, [], None)
    seen = {
        (line["source"], line["source_sha256"], line["split"]) for line in manifest(dataset) if line["split"] != "test"
    }
    assert {tuple(line.values()) for line in json_lines(yolov8n.out / "trained_on.jsonl")} == seen
    assert set(load_model(yolov8n.best).record["sources"].split()) > {digest[:16] for _, digest, _ in seen}


def test_the_command_touches_nothing_else_and_calls_nobody(dataset, tmp_path):
    home = tmp_path / "home"
    put(home / ".config/Ultralytics/settings.json", {"sync": True})
    before = hashes(home), hashes(dataset)
    script = (
        "import sys, os\n"
        "def hook(event, arguments):\n"
        "    installs = event == 'subprocess.Popen' and 'install' in str(arguments[1])\n"
        "    if installs or event in ('socket.connect', 'socket.getaddrinfo'): os._exit(9)\n"
        "sys.addaudithook(hook)\n"
        "from weathersyn.cli import main; main()"
    )
    flags = ["--model", "yolov8n", "--out", "run", "--epochs", "1", "--imgsz", "64", "--set", "plots=true"]
    environment = {"HOME": str(home), "MPLCONFIGDIR": str(tmp_path / "matplotlib"), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(
        [sys.executable, "-c", script, "train", dataset, *flags],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Starting from scratch" in done.stdout
    assert "epoch 1/1" in done.stderr
    assert (hashes(home), hashes(dataset)) == before
    assert (tmp_path / "run/train_batch0.jpg").is_file()


def test_a_killed_run_resumes_with_the_same_command(dataset, tmp_path):
    out = tmp_path / "run"
    command = [*COMMAND, "train", dataset, "--model", "yolov8n", "--out", out, "--epochs", "20", "--imgsz", "64"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not (out / "weights/last.pt").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    first_epoch = results(out)[0]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Resuming after epoch" in done.stdout
    assert [row["epoch"] for row in results(out)] == [str(epoch) for epoch in range(1, 21)]
    assert results(out)[0] == first_epoch


def test_the_process_that_each_further_gpu_gets_can_train(train_briefly, tmp_path, monkeypatch):
    """Ultralytics' own hand-over, with one CPU process in place of the GPUs'."""
    from ultralytics.utils.dist import generate_ddp_file

    from weathersyn.detectors.training.ultralytics.trainer import Trainer

    monkeypatch.setattr(
        Trainer, "train", lambda self: subprocess.run([sys.executable, generate_ddp_file(self)], check=True)
    )
    assert load_model(train_briefly(tmp_path / "run", "cbam-yolov8n", weather="ecp").best).record["effects"]


def test_a_run_that_diverges_is_an_error_and_no_checkpoint(train_briefly, tmp_path):
    with pytest.raises(WeathersynError, match="diverged in epoch 1"):
        train_briefly(tmp_path / "run", optimizer="SGD", lr0=1.0, box=math.inf, cls=math.inf, nbs=4)
    assert not list(tmp_path.glob("run/weights/*"))


def test_a_finished_run_is_kept(train_briefly, yolov8n):
    before = hashes(yolov8n.out)
    assert train_briefly(yolov8n.out, epochs=2) == yolov8n
    with pytest.raises(WeathersynError, match=r"differs in epochs \(2, not 3\)"):
        train_briefly(yolov8n.out, epochs=3)
    with pytest.raises(WeathersynError, match="differs in network"):
        train_briefly(yolov8n.out, "yolo11n", epochs=2)
    assert hashes(yolov8n.out) == before


def test_a_foreign_folder_is_refused(train_briefly, tmp_path):
    put(tmp_path / "weights/best.pt", "mine")
    with pytest.raises(WeathersynError, match="something other than a weathersyn run"):
        train_briefly(tmp_path)


def test_a_frozen_backbone_keeps_the_weights_it_was_given(train_briefly, yolov8n, tmp_path):
    run = train_briefly(tmp_path / "run", "cbam-yolov8n", weights=yolov8n.out, freeze="backbone")
    assert run.weights_loaded > 0.99
    assert all(same_weights(yolov8n.best, run.best, f"model.{layer}.conv.weight") for layer in (0, 7))
    assert same_weights(yolov8n.best, run.best, "model.9.cv2.bn.running")
    neck = load_model(yolov8n.best).model[12].cv1.bn.running_mean, load_model(run.best).model[15].cv1.bn.running_mean
    assert not torch.equal(*neck)


def test_layers_that_the_checkpoint_lacks_are_not_frozen(train_briefly, yolov8n, tmp_path):
    run = train_briefly(tmp_path / "run", "vpcw-yolo", weights=yolov8n.out, freeze="backbone")
    assert json.loads((run.out / "run.json").read_text())["settings"]["freeze"] == [0, 2, 4, 6, 8, 9]
    with pytest.raises(WeathersynError, match="another network"):
        train_briefly(tmp_path / "other", "rstdet-lite", weights=yolov8n.out)


def test_coco_weights_are_taken_from_the_working_directory(train_briefly, tmp_path, monkeypatch):
    """Their 80 classes give the class branch another width, which the checkpoint must keep."""
    monkeypatch.chdir(tmp_path)
    YOLO("yolov8n.yaml").save("yolov8n.pt")
    run = train_briefly(tmp_path / "run", "cbam-yolov8n", weights="coco")
    assert run.weights_loaded > 0.99
    assert load_model(run.out).model[-1].cv3[0][-1].weight.shape[:2] == (2, 80)


def test_a_users_checkpoint_and_yaml_are_models(train_briefly, yolov8n, tmp_path):
    assert train_briefly(tmp_path / "again", yolov8n.best).weights_loaded == pytest.approx(1)
    layers = "backbone:\n" + "  - [-1, 1, Conv, [16, 3, 2]]\n" * 4 + "head:\n  - [[2, 3], 1, Detect, [nc]]\n"
    run = train_briefly(tmp_path / "own", put(tmp_path / "tiny.yaml", f"nc: 80\n{layers}"))
    assert load_model(run.out).stride.tolist() == [8, 16]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_gives_way_to_the_users_settings(dataset, preset):
    from weathersyn.detectors.checkpoints import build_model
    from weathersyn.detectors.training.data import load_training_data
    from weathersyn.detectors.training.ultralytics.settings import configure

    network = build_model(LAYOUTS["cbam-yolov8n"]().describe(), {0: "a"})
    settings = configure(network, load_training_data(dataset), preset, {"batch": 2})
    assert {**PRESETS[preset].settings, "batch": 2}.items() <= settings.items()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "vpcw-yollo"}, "Did you mean 'vpcw-yolo'"),
        ({"model": "yolov8n-seg"}, "unknown model"),
        ({"model": "yolov8n.pt"}, r"yolov8n\.pt cannot be downloaded.*Get it from file:"),
        ({"model": "vpcw-yolo", "weights": "coco"}, r"yolov8n\.pt cannot be downloaded"),
        ({"weights": "mine.pt"}, "no such checkpoint"),
        ({"model": "vpcw-yolo", "options": {"sdp": False}}, "Did you mean 'spd'"),
        ({"options": {"spd": False}}, "has no options"),
        ({"preset": "vpwc"}, "Did you mean 'vpcw'"),
        ({"mosiac": 0}, "Did you mean 'mosaic'"),
        ({"mosaic": 2.0}, "mosaic"),
        ({"lr0": 0.1}, "would ignore lr0"),
        ({"split": "test"}, "always chosen on val"),
        ({"cache": "disk"}, "write into the dataset"),
        ({"imgsz": 100}, "multiple of 32"),
        ({"device": "7"}, "Invalid CUDA"),
        ({"freeze": "backbone"}, "without `weights`"),
        ({"weather": "caltech"}, "no condition with an effect"),
        ({"weather": "bgvp", "weather_start": 2}, "an epoch from 1 to 1"),
        ({"weather_share": 0.5}, "need a recipe as `weather`"),
    ],
    ids=str,
)
def test_a_mistake_is_refused_before_anything_is_written(train_briefly, tmp_path, monkeypatch, changes, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WeathersynError, match=message):
        train_briefly(tmp_path / "run", **changes)
    assert not list(tmp_path.iterdir())


def test_test_images_never_stand_in_for_val(scenes, train_briefly, tmp_path):
    recipe = weathersyn.load_recipe("ecp", ["split={train: 0.8, test: 0.2}"])
    with pytest.raises(WeathersynError, match="has no val split"):
        train_briefly(tmp_path / "run", data=weathersyn.build(recipe, scenes, out=tmp_path / "built").out)


def test_a_dataset_that_lost_an_image_is_refused(dataset, train_briefly, tmp_path):
    next(shutil.copytree(dataset, tmp_path / "copy").glob("images/train/*/*")).unlink()
    with pytest.raises(WeathersynError, match="Build it again"):
        train_briefly(tmp_path / "run", data=tmp_path / "copy")


def test_without_the_extra_the_message_gives_the_install_command(dataset):
    script = "import sys; sys.modules['ultralytics'] = None; from weathersyn.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "train", dataset, "--model", "x", "--out", "x"], capture_output=True
    )
    assert done.returncode == 1
    assert b'pip install ".[train]"' in done.stderr
    assert b"Traceback" not in done.stderr


def test_a_run_that_is_killed_at_its_very_end_is_finished_for_everyone(train_briefly, dataset, tmp_path, monkeypatch):
    unlink = Path.unlink

    def killed(path, **options):
        if path.name == "resume.pt":
            assert str(path) not in {one.path for one in psutil.Process().memory_maps()}  # Windows would refuse
            raise KeyboardInterrupt
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", killed)
        with pytest.raises(KeyboardInterrupt):
            train_briefly(tmp_path / "run")
    assert "run" in weathersyn.evaluate(dataset, tmp_path / "run", resamples=1)["models"]
    assert not (train_briefly(tmp_path / "run").out / "resume.pt").exists()


@pytest.mark.parametrize(("seconds", "start"), [(4, 0.3), (0.001, 0)])
def test_under_a_time_limit_the_weather_goes_by_the_clock(train_briefly, tmp_path, monkeypatch, seconds, start):
    drawn, apply = [], WhiteFog.apply
    monkeypatch.setattr(WhiteFog, "apply", lambda *given, **named: drawn.append(1) or apply(*given, **named))
    weather = recipe_of(f"schedule={{share: 1, start: {start}}}")
    run = train_briefly(tmp_path / "run", weather=weather, epochs=10_000, time=seconds / 3600, workers=0)
    assert (bool(drawn), weathersyn.load_model(run.best).record["effects"]) == (True, "white_fog")


def test_a_run_that_resumes_under_a_time_limit_plans_the_epochs_of_its_whole_time(train_briefly, tmp_path, monkeypatch):
    save, planned = Trainer.save_model, []

    def interrupted(trainer):
        save(trainer)
        planned.append(trainer.epochs)
        if trainer.epoch in (9, 11):
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "save_model", interrupted)
    monkeypatch.setattr("weathersyn.detectors.training.ultralytics.saving._MAX_SHARE_OF_TIME", math.inf)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train_briefly(tmp_path / "run", time=1, epochs=10_000, workers=0)
    assert planned[-1] > planned[9] / 3


def test_weather_that_never_came_is_not_recorded(train_briefly, tmp_path, monkeypatch):
    monkeypatch.setattr("weathersyn.detectors.training.ultralytics.trainer.time", lambda: 0)
    run = train_briefly(tmp_path / "run", weather=recipe_of(), time=1e-6)
    assert weathersyn.load_model(run.best).record["effects"] == ""
