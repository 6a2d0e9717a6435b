"""How well `fit` recovers known ranges, and what it takes real photos for: `python -m benchmarks.fit`."""

import argparse
import tempfile
from pathlib import Path

import cv2

import weathersyn
from benchmarks.weather import TASKS, in_half
from weathersyn.datasets.images import load
from weathersyn.effects import DepthFog, Dust, LowLight, Rainfall, Snowfall, SunGlare
from weathersyn.fitting.matching import GROUPS

KNOWN = [
    DepthFog(visibility_m=(100, 250)),
    Dust(visibility_m=(60, 150)),
    Rainfall(rate_mm_h=(30, 80)),
    Snowfall(rate_mm_h=(2, 6)),
    LowLight(exposure=(0.02, 0.08)),
    SunGlare(strength=(1, 2)),
]


def fitted_to(pictures, clear: Path):
    with tempfile.TemporaryDirectory() as folder:
        for number, picture in enumerate(pictures):
            cv2.imwrite(f"{folder}/{number}.jpg", picture[..., ::-1])
        return weathersyn.fit(folder, clear)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    clear = data / TASKS["cars"].clear
    unseen = [load(sample) for sample in weathersyn.read_dataset(clear).samples if sample.split == "test"][:60]
    print("| Effect | Parameter | True | Fitted | Photos taken for it |\n|---|---|---|---|--:|")
    for effect in KNOWN:
        [name] = effect.model_fields_set
        matches = fitted_to((effect(scene, seed) for seed, scene in enumerate(unseen)), clear).matches
        [best] = [match for weather, match in matches.items() if GROUPS[weather].effect is type(effect)]
        ranges = " | ".join("{:g} to {:g}".format(*ends) for ends in (getattr(effect, name), best.ranges[name]))
        print(f"| `{effect.name}` | `{name}` | {ranges} | {best.photos} of {len(unseen)} |", flush=True)
    print("\n| Real photos | Taken for |\n|---|---|")
    for name in TASKS["cars"].real:
        try:
            fitted = fitted_to(map(load, in_half(weathersyn.read_dataset(data / name).samples, "report")), clear)
        except weathersyn.WeathersynError as error:
            print(f"| {name} | {str(error).partition(': ')[2]} |")
            continue
        counts = {weather: match.photos for weather, match in fitted.matches.items()} | {"clear": fitted.clear_photos}
        print(
            f"| {name} | {', '.join(f'{count} {weather}' for weather, count in counts.items() if count)} |", flush=True
        )


if __name__ == "__main__":
    main()
