"""What a run writes as it goes: the best and last checkpoints, and the state to resume from."""

from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from time import perf_counter, time
from typing import Any

import torch
from ultralytics.utils.torch_utils import unwrap_model

from weathersyn.detectors.checkpoints import save_atomically, save_checkpoint
from weathersyn.detectors.run_folder import RESUME_FILE

_MAX_SHARE_OF_TIME = 0.03


def largest_value(state: dict[str, torch.Tensor]) -> float:
    floats = [tensor for tensor in state.values() if tensor.is_floating_point()]
    return float(torch.cat([tensor.flatten() for tensor in floats]).abs().max())


class Saver:
    def __init__(self, trainer: Any, record: dict[str, Any]) -> None:
        """Made before the models are set up for speed, after which they cannot be copied."""
        self._trainer, self._record = trainer, record
        self._stored = deepcopy(trainer.ema.ema).cpu().to(memory_format=torch.contiguous_format)
        self._stored.args = self._settings = {
            key: value for key, value in vars(trainer.args).items() if key != "save_dir"
        }
        self._settings["resume"] = False
        self._unsaved_best: tuple[dict[str, Any], dict[str, Any]] | None = None
        self._next_save = 0.0
        self.best: dict[str, Any] = {}

    def add_effects(self, names: Iterable[str]) -> None:
        self._record = self._record | {"effects": " ".join(sorted({*self._record.get("effects", "").split(), *names}))}

    def after_epoch(self) -> None:
        """On a GPU an epoch can take less time than a save, so short epochs are saved together."""
        trainer = self._trainer
        weights = trainer.ema.ema.state_dict()
        scores = {"epoch": trainer.epoch + 1, **trainer.scores()}
        record = self._record | {"val": scores}
        if trainer.best_fitness == trainer.fitness:
            self.best = scores
            self._unsaved_best = {name: tensor.clone() for name, tensor in weights.items()}, record
        if trainer.save_period > 0 and trainer.epoch % trainer.save_period == 0:
            self._write(trainer.wdir / f"epoch{trainer.epoch}.pt", weights, record)
        start = perf_counter()
        if start < self._next_save and not trainer.stop:
            return
        if self._unsaved_best:
            self._write(trainer.best, *self._unsaved_best)
            self._unsaved_best = None
        save_atomically(self._state(), trainer.save_dir / RESUME_FILE)
        self._write(trainer.last, weights, record)
        self._next_save = start + (perf_counter() - start) / _MAX_SHARE_OF_TIME

    def _write(self, path: Path, weights: dict[str, Any], record: dict[str, Any]) -> None:
        # fp16 halves the file, but would turn a large variance into infinity.
        self._stored.to(torch.float16 if largest_value(weights) < torch.finfo(torch.float16).max else torch.float32)
        self._stored.load_state_dict(weights)
        save_checkpoint(path, self._stored, self._settings, record)

    def _state(self) -> dict[str, Any]:
        """In fp32 and with the model itself. Ultralytics would go on from the moving average, rounded to fp16."""
        trainer = self._trainer
        return {
            "epochs_done": trainer.epoch + 1,
            "stopped": bool(trainer.stop),
            "seconds": time() - trainer.train_time_start,
            "model": unwrap_model(trainer.model).state_dict(),
            "ema": trainer.ema.ema.state_dict(),
            "updates": trainer.ema.updates,
            "optimizer": trainer.optimizer.state_dict(),
            "scaler": trainer.scaler.state_dict(),
            "best": self.best,
            "best_fitness": trainer.best_fitness,
            "stopper": {key: getattr(trainer.stopper, key) for key in ("best_fitness", "best_epoch")},
            "results": trainer.csv.read_text(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        trainer = self._trainer
        unwrap_model(trainer.model).load_state_dict(state["model"])
        trainer.ema.ema.load_state_dict(state["ema"])
        for saved, group in zip(state["optimizer"]["param_groups"], trainer.optimizer.param_groups, strict=True):
            saved["fused"] = group.get("fused")  # the device may have changed
        trainer.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            trainer.scaler.load_state_dict(state["scaler"])
        trainer.ema.updates, trainer.best_fitness, self.best = state["updates"], state["best_fitness"], state["best"]
        vars(trainer.stopper).update(state["stopper"])
        trainer.start_epoch = state["epochs_done"]
