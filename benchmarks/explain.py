"""Time EigenCAM beside grad-cam's, and LIME beside the `lime` package: `python -m benchmarks.explain RUN`."""

import argparse
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from time import perf_counter

from weathersyn.detectors.environment import prepare

prepare()

import numpy as np  # noqa: E402
import torch  # noqa: E402
from lime.lime_image import LimeImageExplainer  # noqa: E402
from pytorch_grad_cam import EigenCAM  # noqa: E402
from ultralytics import YOLO  # noqa: E402

import weathersyn  # noqa: E402
from weathersyn.detectors.checkpoints import checkpoint_path  # noqa: E402
from weathersyn.detectors.inference.base import Inference  # noqa: E402
from weathersyn.detectors.inference.models import resolve  # noqa: E402
from weathersyn.detectors.inference.yolo_io import to_input  # noqa: E402
from weathersyn.evaluation.explanation.eigencam import eigencam  # noqa: E402
from weathersyn.evaluation.explanation.explained_model import ExplainedModel  # noqa: E402
from weathersyn.evaluation.explanation.heat import heat_size  # noqa: E402
from weathersyn.evaluation.explanation.lime import lime, superpixels  # noqa: E402
from weathersyn.evaluation.explanation.scenes import pixels_of  # noqa: E402


def best_times(jobs: list[Callable[[], object]], rounds: int) -> list[float]:
    """In turns, so that a change in the machine's load meets all of them."""
    seconds = np.empty((rounds, len(jobs)))
    for row in seconds:
        for index, job in enumerate(jobs):
            start = perf_counter()
            job()
            row[index] = perf_counter() - start
    return seconds.min(axis=0).tolist()


def print_row(job: str, peer: str, theirs: float, ours: float) -> None:
    print(f"| {job} | {peer} | {1000 * theirs:,.0f} | {1000 * ours:,.0f} | {theirs / ours:.2f} |", flush=True)


def opened(checkpoint: Path, imgsz: int | None = None, full_precision: bool = False) -> ExplainedModel:
    return ExplainedModel("model", resolve("model", checkpoint, Inference(imgsz, "cpu", full_precision)).open(), None)


def time_eigencam(checkpoint: Path, image: np.ndarray, imgsz: int, layer: str, rounds: int) -> None:
    """From an image to its heat. The peer gets a fused network without gradients, its fastest use."""
    detectors = [opened(checkpoint, imgsz, full).detector for full in (False, True)]
    layers, at = detectors[0].choose_layers(image, [layer]), detectors[0].placement(image)
    network = weathersyn.load_model(checkpoint).fuse(verbose=False)
    peer = EigenCAM(network, [network.get_submodule(name) for name in layers])

    def ours(detector):
        rows, maps = detector.activations(image, layers)
        return eigencam(maps, at, rows, heat_size(image))

    @torch.no_grad()
    def theirs():
        return peer(to_input([image], at, torch.device("cpu")), targets=[])

    fast, exact, other = best_times([lambda: ours(detectors[0]), lambda: ours(detectors[1]), theirs], 1 + rounds)
    print_row(f"EigenCAM at {layers[0]}, {imgsz} px", "grad-cam", other, fast)
    print_row("The same with `--full-precision`", "grad-cam", other, exact)


def time_lime(checkpoint: Path, image: np.ndarray, samples: int, rounds: int) -> None:
    """The peer gets our superpixels, score and batch size; first with Ultralytics' predictor, then with ours."""
    explained, stock = opened(checkpoint), YOLO(checkpoint)
    detector = explained.detector
    [target, *_] = explained.confident(detector.detect([image])[0], 0)

    def by_ultralytics(images):
        found = stock.predict([one[..., ::-1] for one in images], conf=0.001, device="cpu", verbose=False)
        return [one.boxes.data.numpy() for one in found]

    def theirs(detect, count):
        with redirect_stderr(StringIO()):
            LimeImageExplainer(feature_selection="none", random_state=0).explain_instance(
                image,
                lambda batch: [[explained.score_of(target, rows)] for rows in detect(list(batch))],
                hide_color=image.mean(),
                top_labels=1,
                num_samples=count,
                batch_size=detector.batch_size,
                segmentation_fn=lambda pixels: superpixels(pixels, target.corners),
            )

    def jobs(count):
        return [
            lambda: lime(explained, image, target, count, 0, lambda done: None),
            lambda: theirs(by_ultralytics, count),
            lambda: theirs(detector.detect, count),
        ]

    best_times(jobs(min(samples, detector.batch_size)), 1)  # the first pass at a size is slow
    ours, with_stock, with_ours = best_times(jobs(samples), rounds)
    print_row(f"LIME, {samples} samples, {detector.imgsz} px", "lime with Ultralytics' predictor", with_stock, ours)
    print_row("The same", "lime with our detector", with_ours, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a YOLOv8n run that finds people")
    parser.add_argument("--image", type=Path, default=Path("../shared/data/inria/test/JPEGImages/person_037.jpg"))
    parser.add_argument("--imgsz", type=int, default=640, help="for EigenCAM; LIME runs at the model's own")
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=2, help="of LIME; EigenCAM gets three times as many")
    options = parser.parse_args()
    checkpoint, image = checkpoint_path(options.run), pixels_of(weathersyn.read_dataset(options.image).samples[0])
    print("| Job | Peer | Peer, ms | weathersyn, ms | Ratio |\n|---|---|--:|--:|--:|")
    for layer in ("SPPF", "18"):
        time_eigencam(checkpoint, image, options.imgsz, layer, 3 * options.rounds)
    time_lime(checkpoint, image, options.samples, options.rounds)


if __name__ == "__main__":
    main()
