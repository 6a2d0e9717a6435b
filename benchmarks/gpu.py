"""Check training on CUDA with mixed precision, and time it beside stock Ultralytics: `python -m benchmarks.gpu`."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.train import compare
from benchmarks.workbench import NETWORKS, Workbench, arguments


def check_networks(bench: Workbench, epochs: int, device: object = 0) -> None:
    """bf16 is the default where the GPU has it, and fp16 elsewhere."""
    jobs = [(model, amp) for model in (*NETWORKS, "rtdetr-l") for amp in ("bf16", "fp16")]
    settings = {"epochs": epochs, "imgsz": 256, "device": device, "workers": 2}
    with ThreadPoolExecutor(len(jobs)) as pool:
        runs = list(pool.map(lambda job: bench.ours("-".join(job), job[0], amp=job[1], **settings), jobs))
    print(f"| Model | Precision | Loss, epoch 1 | Epoch {epochs} | Test mAP50 |\n|---|---|--:|--:|--:|")
    for (model, amp), run in zip(jobs, runs, strict=True):
        if not run.losses_are_finite():
            raise SystemExit(f"{model} in {amp}: a loss is not finite")
        losses = [sum(value for key, value in row.items() if "train/" in key) for row in run.epochs()]
        print(
            f"| `{model}` | {amp} | {losses[0]:.2f} | {losses[-1]:.2f} | {bench.score(run, model)[0]:.1f} |", flush=True
        )


def main() -> None:
    parser = arguments(__doc__, epochs=50, imgsz=640)
    parser.add_argument("--check-epochs", type=int, default=5, help="for each network; 0 skips the check")
    parser.add_argument("--no-weather", action="store_true", help="skip timing --weather")
    options = parser.parse_args()
    import torch

    if not torch.cuda.is_available():
        raise SystemExit("no CUDA device")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(options.source, Path(folder))
        if options.check_epochs:
            check_networks(bench, options.check_epochs)
        if options.epochs:
            compare(bench, "yolov8n", not options.no_weather, epochs=options.epochs, imgsz=options.imgsz, device=0)


if __name__ == "__main__":
    main()
