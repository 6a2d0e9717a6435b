"""Train YOLOv8n and the three networks from scratch under one budget: `python -m benchmarks.networks`."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import weathersyn
from benchmarks.workbench import NETWORKS, Run, Workbench, arguments


def size_and_speed(run: Run, imgsz: int) -> str:
    """Parameters, then GFLOPs and frames a second of the fused network alone, at batch 1 in fp32."""
    import torch
    from ultralytics.utils.torch_utils import get_flops

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = weathersyn.load_model(run.folder)
    parameters = sum(weight.numel() for weight in model.parameters())
    flops = get_flops(model.fuse(verbose=False), imgsz)
    model, frame, times = model.to(device), torch.rand(1, 3, imgsz, imgsz, device=device), []
    with torch.inference_mode():
        for _ in range(40):
            start = time.perf_counter()
            model(frame)[0].sum().item()  # waits for the device
            times.append(time.perf_counter() - start)
    return f"{parameters:,} | {flops:.1f} | {1 / statistics.median(times):.0f}"


def main() -> None:
    parser = arguments(__doc__, epochs=50, imgsz=256)
    parser.add_argument("--model", action="append", help="only this one, as NAME or NAME:OPTION=VALUE; may be repeated")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=1, help="trainings side by side, for a large GPU")
    options = parser.parse_args()
    models, budget = options.model or ("yolov8n", *NETWORKS), {"epochs": options.epochs, "imgsz": options.imgsz}
    if options.at_once > 1:
        budget["workers"] = 2
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.at_once) as pool:
        bench = Workbench(options.source, Path(folder))

        def train(model: str, seed: int) -> Run:
            name, *chosen = model.split(":")
            return bench.ours(f"{model}-{seed}", name, *(f"--option={pair}" for pair in chosen), seed=seed, **budget)

        started = {(model, seed): pool.submit(train, model, seed) for model in models for seed in range(options.seeds)}
        runs = {job: future.result() for job, future in started.items()}
        print("| Model | Test mAP50 | Each seed | mAP50-95 | Parameters | GFLOPs at 640 | FPS at 640 |")
        print("|---|--:|---|--:|--:|--:|--:|")
        for model in models:
            map50s, maps = zip(*(bench.score(runs[model, seed]) for seed in range(options.seeds)), strict=True)
            each = ", ".join(f"{score:.1f}" for score in map50s)
            accuracy = f"{statistics.mean(map50s):.1f} | {each} | {statistics.mean(maps):.1f}"
            print(f"| `{model}` | {accuracy} | {size_and_speed(runs[model, 0], 640)} |", flush=True)


if __name__ == "__main__":
    main()
