"""Ultralytics' training loop, with our data, networks, precision and checkpoints."""

import math
from copy import copy
from dataclasses import dataclass
from functools import partial
from time import time
from typing import Any

import torch
from typing_extensions import override
from ultralytics.data import build_dataloader
from ultralytics.models.rtdetr import RTDETRValidator
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator
from ultralytics.utils import DEFAULT_CFG, RANK
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.torch_utils import init_seeds, unwrap_model

from weathersyn._utils.logs import note
from weathersyn._utils.parallel import progress_bar
from weathersyn._utils.seeds import derive_seed
from weathersyn.detectors.checkpoints import is_detr
from weathersyn.detectors.environment import cpu_threads
from weathersyn.detectors.precision import fast_dtype, fast_layout, run_in
from weathersyn.detectors.training.cuda_graphs import Graphed
from weathersyn.detectors.training.data import TrainingData
from weathersyn.detectors.training.ultralytics.loader import TrainingImages
from weathersyn.detectors.training.ultralytics.loss import FixedShapeLoss, padded_targets
from weathersyn.detectors.training.ultralytics.saving import Saver, largest_value
from weathersyn.detectors.training.weather import LiveWeather
from weathersyn.errors import WeathersynError

_VAL_WORKERS = 4


@dataclass
class TrainingJob:
    """Everything beyond Ultralytics' settings."""

    data: TrainingData
    model: Any
    weather: LiveWeather | None
    amp: bool | str
    record: dict[str, Any]
    """Stored in each checkpoint."""
    resumed: dict[str, Any] | None
    progress: bool


class Trainer(DetectionTrainer):
    _has_had_weather = False

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: Any = None, _callbacks: Any = None) -> None:
        # The job travels among the callbacks, which is what Ultralytics passes on to the process of each further GPU.
        self.job: TrainingJob = _callbacks["job"][0]
        super().__init__(cfg, overrides, _callbacks)
        self._say = partial(note, show=self.job.progress) if RANK <= 0 else lambda text: None
        if self.device.type == "cpu":
            torch.set_num_threads(cpu_threads())

    @override
    def run_callbacks(self, event: str) -> None:
        """Only our own methods. The registered callbacks report to Ultralytics and to every tracker installed."""
        getattr(self, event, lambda: None)()

    @override
    def check_resume(self, overrides: dict[str, Any]) -> None:
        self.resume = True  # or a start on several GPUs would delete the run's folder

    @override
    def get_dataset(self) -> dict[str, Any]:
        names = self.job.model.names
        return {"train": "train", "val": "val", "names": names, "nc": len(names), "channels": 3}

    @override
    def setup_model(self) -> None:
        self.model = self.job.model
        self._layout = fast_layout(self.device, self.args.channels_last)
        self.model.to(memory_format=self._layout)

    @override
    def build_dataset(self, img_path: str, mode: str = "train", batch: int = 16) -> TrainingImages:
        return TrainingImages(
            self.job.data, mode, self.args, batch=batch, stride=self.stride, stretch=is_detr(self.job.model.yaml)
        )

    @override
    def get_dataloader(self, dataset_path: str, batch_size: int = 16, rank: int = 0, mode: str = "train") -> Any:
        if mode == "train":
            return super().get_dataloader(dataset_path, batch_size, rank, mode)
        dataset, workers = self.build_dataset(dataset_path, mode, batch_size), min(self.args.workers, _VAL_WORKERS)
        return build_dataloader(dataset, batch_size, workers, shuffle=False, rank=rank, device=self.device)

    @override
    def get_validator(self) -> Any:
        kind = RTDETRValidator if is_detr(self.job.model.yaml) else DetectionValidator
        return kind(self.test_loader, save_dir=self.save_dir, args=copy(self.args))

    @override
    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        if isinstance(getattr(self.model, "criterion", None), FixedShapeLoss):
            batch["targets"] = padded_targets(batch)  # on the CPU, where counting boxes makes nobody wait
        if self._layout == torch.channels_last:  # while the pixels are still bytes
            images = batch["img"].to(self.device, non_blocking=self.device.type == "cuda")
            batch["img"] = images.contiguous(memory_format=self._layout)
        batch = dict(super().preprocess_batch(batch))
        if self.loss is None:
            _start_statistics(unwrap_model(self.model), batch["img"])
        return batch

    @override
    def resume_training(self, ckpt: None) -> None:
        """Called once the model, its moving average and the optimiser exist."""
        asked = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32, False: torch.float32}
        self.dtype = asked.get(self.job.amp) or fast_dtype(self.device)
        # Ultralytics' own `amp` stays off: it downloads a model to test it, and refuses bf16 on a CPU.
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.saver = Saver(self, self.job.record)
        model = unwrap_model(self.model)
        if self.job.resumed:
            self.saver.restore(self.job.resumed)
            self._catch_up(model)
            if RANK <= 0:
                self.csv.write_text(self.job.resumed["results"])
        for network in (model, self.ema.ema):
            run_in(network, self.dtype, self.device)
        fixed_shapes = not (self.args.multi_scale or self.args.rect or is_detr(model.yaml))
        if self.device.type == "cuda" and self.world_size == 1 and fixed_shapes and not self.args.compile:
            model.predict = Graphed(model.predict, model, self._say)
            loss = model.init_criterion()
            if type(loss) is v8DetectionLoss and loss.use_dfl and loss.class_weights is None:
                model.criterion = FixedShapeLoss(loss, partial(Graphed, say=self._say))

    def _catch_up(self, model: Any) -> None:
        """Keep a resumed run from drawing its first epochs' batches again, and restarting a loss schedule."""
        seed = derive_seed(self.args.seed, RANK, self.start_epoch) % 2**32
        init_seeds(seed, self.args.deterministic)
        self.train_loader.generator.manual_seed(seed)
        model.criterion = model.init_criterion()
        for _ in range(self.start_epoch if hasattr(model.criterion, "update") else 0):
            model.criterion.update()

    def on_train_start(self) -> None:
        self.train_time_start -= self.job.resumed["seconds"] if self.job.resumed else 0
        where = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type.upper()
        self._say(
            f"Training on {where} in {str(self.dtype).removeprefix('torch.')}, with {type(self.optimizer).__name__}."
        )

    def on_train_epoch_start(self) -> None:
        if self.job.weather:
            self._schedule_weather(self.job.weather)
        label = f"epoch {self.epoch + 1}/{self.epochs}" if RANK <= 0 and self.job.progress else None
        self._bar = progress_bar(label, len(self.train_loader), "batches")

    def _schedule_weather(self, weather: LiveWeather) -> None:
        images, due = self.train_loader.dataset, weather.start_epoch(self)
        if due and not images.weather:
            images.weather = due
            self.train_loader.reset()  # workers hold their own copies of the dataset

    def on_train_batch_start(self) -> None:
        """A checkpoint names the weather only once it has been trained on."""
        weather = self.train_loader.dataset.weather
        if weather and not self._has_had_weather and time() >= weather.not_before:
            self._has_had_weather = True
            self.saver.add_effects(weather.effects())

    def on_train_batch_end(self) -> None:
        self._bar.update()

    def on_train_epoch_end(self) -> None:
        self._bar.close()
        # Ultralytics plans the epochs by the time for each since `start_epoch`, and our clock has run since the first.
        self.start_epoch = 0

    @override
    def _handle_nan_recovery(self, epoch: int) -> bool:
        """Ultralytics would retry the same settings, and then save what it has with the NaNs set to zero."""
        if not math.isfinite(largest_value(self.ema.ema.state_dict())):
            raise WeathersynError(
                f"training diverged in epoch {epoch + 1}; lower lr0, or try `settings={{'amp': False}}`"
            )
        return False

    def scores(self) -> dict[str, float]:
        return {"map50": self.metrics["metrics/mAP50(B)"], "map": self.metrics["metrics/mAP50-95(B)"]}

    @override
    def save_model(self) -> bool:
        self.saver.after_epoch()
        scores, loss = self.scores(), float(sum(self.tloss.values()))
        summary = f"loss {loss:.3f}, val mAP50 {100 * scores['map50']:.1f}, mAP50-95 {100 * scores['map']:.1f}"
        weather = ", with weather" if self._has_had_weather else ""
        self._say(f"epoch {self.epoch + 1}/{self.epochs}: {summary}{weather}")
        return True

    @override
    def final_eval(self) -> None:
        """The best epoch's scores are known already."""
        if self.job.weather and not self._has_had_weather:
            self._say("The time ran out before the weather's start, so the model has seen none.")


def _start_statistics(model: Any, images: torch.Tensor) -> None:
    """Start each untrained BatchNorm from the first batch.

    From its default variance of 1, which is hundreds of times too large, a short run would score zero.
    """
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    momenta = {norm: norm.momentum for norm in norms if not norm.num_batches_tracked}
    if momenta:
        for norm in momenta:
            norm.momentum = 1.0
        with torch.no_grad():
            model.predict(images)
        for norm, momentum in momenta.items():
            norm.momentum = momentum
