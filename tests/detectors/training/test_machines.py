"""What differs between machines, with the machine simulated."""

import sys
import tracemalloc

import pytest
import torch
from ultralytics.cfg import get_cfg
from ultralytics.engine.trainer import BaseTrainer

from tests.helpers import put
from weathersyn import WeathersynError
from weathersyn.detectors.precision import fast_dtype, fast_layout
from weathersyn.detectors.training import cuda_graphs as graphs
from weathersyn.detectors.training import memory
from weathersyn.detectors.training.data import load_training_data
from weathersyn.detectors.training.ultralytics import loader
from weathersyn.detectors.training.ultralytics.trainer import Trainer


@pytest.mark.parametrize(
    ("platform", "device", "asked", "is_last"),
    [
        ("linux", "cuda", None, True),
        ("linux", "cpu", False, False),
        ("darwin", "mps", None, False),
        ("darwin", "mps", True, False),
        ("win32", "cuda", None, False),
        ("win32", "cuda", True, True),
    ],
)
def test_channels_last_only_where_it_is_right_and_fast(monkeypatch, platform, device, asked, is_last):
    monkeypatch.setattr(sys, "platform", platform)
    assert (fast_layout(torch.device(device), asked) == torch.channels_last) == is_last


@pytest.mark.parametrize(
    ("card", "dtype"),
    [
        ("NVIDIA GeForce GTX 1660 SUPER", torch.float32),
        ("NVIDIA GeForce GTX 1650Ti", torch.float32),
        ("Quadro T1000", torch.float32),
        ("NVIDIA T600 Laptop GPU", torch.float32),
        ("Tesla T4", torch.float16),
        ("NVIDIA GeForce RTX 2060", torch.float16),
    ],
)
def test_cards_that_fail_in_fp16_get_fp32(monkeypatch, card, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: card)
    assert fast_dtype(torch.device("cuda")) == dtype


@pytest.mark.parametrize(
    ("own", "folder", "limit", "used"),
    [
        ("0::/", "", "memory.max", "anon"),
        ("0::/slurm/job_7/step_0", "slurm/job_7", "memory.max", "anon"),
        ("4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_or_a_jobs_limit_counts(tmp_path, monkeypatch, own, folder, limit, used):
    monkeypatch.setattr(memory, "_OWN_GROUPS", put(tmp_path / "own", own))
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    put(tmp_path / "slurm/job_7/step_0/memory.max", "max\n")
    put(tmp_path / folder / limit, "5000\n")
    put(tmp_path / folder / "memory.stat", f"file 3000\n{used} 1000\n")
    assert memory.available_memory() == 4000


@pytest.mark.parametrize("stretch", [False, True])
def test_the_cache_takes_what_was_estimated(dataset, monkeypatch, stretch):
    data, settings = load_training_data(dataset), get_cfg(overrides={"imgsz": 640, "cache": True, "augmentations": []})
    monkeypatch.setattr("joblib.cpu_count", lambda **_: 1)
    loader.TrainingImages(data, "train", settings, batch=2, stride=32, stretch=stretch)  # whose imports must not count
    tracemalloc.start()  # which sees the decoded images, and not torch's buffer
    sets = [
        loader.TrainingImages(data, split, settings, batch=2, stride=32, stretch=stretch) for split in ("train", "val")
    ]
    beside = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = sum(len(one.ims.buffer) for one in sets)
    assert beside < 0.4 * size
    for spare, fits in (1.01, True), (0.99, False):
        monkeypatch.setattr(loader, "available_memory", lambda share=spare: share * size / 0.3)
        assert loader.fits_in_memory(data, 640, stretch, 1) == fits


@pytest.mark.parametrize("fault", [None, "capture fails", "frozen input", "wrong gradient"])
def test_a_graph_is_used_only_if_its_step_equals_a_plain_one(monkeypatch, fault):
    torch.manual_seed(0)
    model, said, replays = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), torch.nn.Tanh()), [], []

    def capture(function, _, inputs):
        function(*inputs)
        if fault == "capture fails":
            raise RuntimeError("operation not permitted when stream is capturing")

        def replay(given):
            replays.append(given)
            output = function(inputs[0] if fault == "frozen input" else given)
            return 2 * output - output.detach() if fault == "wrong gradient" else output

        return replay

    monkeypatch.setattr(graphs, "_capture", capture)
    graphed, batch = graphs.Graphed(model, model, said.append), torch.rand(4, 3)
    earlier = model[0].weight.grad = torch.ones(3, 3)
    output = graphed(batch)
    assert (model[1].num_batches_tracked, model[0].bias.grad, earlier.sum()) == (1, None, 9)
    assert model[0].weight.grad is earlier
    torch.testing.assert_close(output, model(batch))
    assert (any(given is batch for given in replays), len(said)) == ((False, 1) if fault else (True, 0))


@pytest.mark.parametrize("kind", [Trainer, loader.TrainingImages])
def test_every_method_that_we_override_is_marked_and_still_there(kind):
    own = {name: method for name, method in vars(kind).items() if callable(method) and not name.startswith("__")}
    assert {name for name in own if hasattr(kind.__base__, name)} == {n for n in own if hasattr(own[n], "__override__")}


def test_a_training_does_not_start_if_one_is_gone(train_briefly, tmp_path, monkeypatch):
    monkeypatch.delattr(BaseTrainer, "_handle_nan_recovery")
    with pytest.raises(WeathersynError, match=r"has no DetectionTrainer\._handle_nan_recovery"):
        train_briefly(tmp_path / "run")
