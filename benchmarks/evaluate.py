"""Time one `weathersyn eval` beside a `yolo val` for each condition: `python -m benchmarks.evaluate RUN`."""

import argparse
import tempfile
from pathlib import Path

import weathersyn
from benchmarks.measure import WEATHERSYN, run
from benchmarks.workbench import OWN_ENVIRONMENT, YOLO_CLI, Workbench

CONDITIONS = "{clear: [], rain: [rain], snow: [snow], fog: [radial_fog], sandstorm: [sandstorm]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a stock model's run, trained on the source's train split")
    parser.add_argument("--source", type=Path, default=Path("../shared/data/inria"))
    options = parser.parse_args()
    checkpoint = options.run.resolve() / "weights/best.pt"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        evaluator = Workbench(options.source, folder, CONDITIONS)
        stock = sum(
            run(
                [*YOLO_CLI, "val", f"model={checkpoint}", f"data={config}", f"project={folder}"],
                env=evaluator.stock_environment,
            ).seconds
            for config in evaluator.dataset.glob("data_*.yaml")
        )
        command = [*WEATHERSYN, "eval", evaluator.dataset, "--model", checkpoint, "--out", folder / "results"]
        fresh, cached = (run(command, env=OWN_ENVIRONMENT | {"WEATHERSYN_CACHE": temporary}).seconds for _ in range(2))
        fast, exact = (
            weathersyn.evaluate(evaluator.dataset, {"model": checkpoint}, full_precision=full, cache=False)["models"][
                "model"
            ]
            for full in (False, True)
        )
    gap = max(abs(own["map50"] - exact["conditions"][name]["map50"]) for name, own in fast["conditions"].items())
    print(
        f"Five `yolo val`: {stock:.1f} s. "
        f"`weathersyn eval`: {fresh:.1f} s ({stock / fresh:.1f}x), and {cached:.1f} s again."
    )
    print(f"On {fast['device']}, mAP50 is at most {100 * gap:.2f} points from full precision.")


if __name__ == "__main__":
    main()
