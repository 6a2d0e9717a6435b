"""How many altered copies are found, and how the search scales: `python -m benchmarks.copies FOLDER...`."""

import argparse
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from weathersyn import read_dataset
from weathersyn.datasets.duplicates.fingerprints import SIDE, thumbnail
from weathersyn.datasets.duplicates.relations import components
from weathersyn.datasets.duplicates.similarity import find_copies, stacked
from weathersyn.datasets.images import fitted_size, load, shrink


def cropped(grey):
    rows, columns = (round(side / 50) for side in grey.shape)
    return grey[rows:-rows, columns:-columns]


def letterboxed(grey):
    return np.pad(grey, [((max(grey.shape) - side) // 2,) * 2 for side in grey.shape], constant_values=114)


ALTERATIONS = {
    "Mirrored": np.fliplr,
    "Turned": np.rot90,
    "10% brighter": lambda grey: cv2.convertScaleAbs(grey, alpha=1.1),
    "Cropped by 2% on each side": cropped,
    "Letterboxed": letterboxed,
    "All of those but the turn": lambda grey: letterboxed(cropped(cv2.convertScaleAbs(grey[:, ::-1], alpha=1.1))),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of photos")
    samples = [one for path in parser.parse_args().folders for one in read_dataset(path, format="images").samples]
    small = (shrink(load(one), fitted_size(one.width, one.height, 320)) for one in samples)
    photos = [cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) for pixels in small]
    for name, alter in ALTERATIONS.items():
        both = stacked([thumbnail(np.ascontiguousarray(grey)) for grey in (*photos, *map(alter, photos))])
        joined = components(len(both), (copy[:2] for copy in find_copies(both)))
        found = sum(index + len(photos) in own for own in joined for index in own)
        print(f"{name}: {found} of {len(photos)}")
    rng = np.random.default_rng(0)
    for count in 10_000, 100_000:
        unrelated = [
            thumbnail(cv2.resize(rng.integers(0, 256, (12, 12), np.uint8), (4 * SIDE,) * 2)) for _ in range(count)
        ]
        start = perf_counter()
        false = len(list(find_copies(stacked(unrelated))))
        print(f"{count:,} random pictures: {perf_counter() - start:.1f} s, {false} pairs")


if __name__ == "__main__":
    main()
