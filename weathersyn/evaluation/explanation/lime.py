"""LIME (Ribeiro, Singh and Guestrin, 2016) for one detection: which patches does its score depend on?"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.segmentation import slic

from weathersyn._utils.parallel import keep_freed_frames
from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import fitted_size, shrink
from weathersyn.evaluation.explanation.explained_model import Detection, ExplainedModel
from weathersyn.evaluation.explanation.heat import Heat, heat_size, normalised
from weathersyn.scoring.tables import Flags, Floats

Labels = NDArray[np.uint8]
"""Each pixel's superpixel, from 0 without gaps."""
_KERNEL_WIDTH = 0.25
_RIDGE = 1.0


class Surrogate(NamedTuple):
    weights: Floats
    """What showing each superpixel adds to the score."""
    fit: float
    """The share of the score's variance that they explain."""


def lime(
    model: ExplainedModel, image: Pixels, target: Detection, samples: int, seed: int, advance: Callable[[int], object]
) -> tuple[Heat, float]:
    """The heat and the surrogate's fit. `advance` is told how many more samples are done."""
    at, size = model.detector.placement(image), heat_size(image)
    if np.prod(at.size) < np.prod(at.original):  # once, and not for each sample
        image = np.asarray(cv2.resize(image, at.size, interpolation=cv2.INTER_LINEAR))
        target = target._replace(corners=target.corners * np.tile(np.divide(at.size, at.original), 2))
    labels = superpixels(image, target.corners)
    shown = np.random.default_rng(seed).random((samples, int(labels.max()) + 1)) < 0.5
    shown[0] = True
    keep_freed_frames()
    scores: list[float] = []
    copies = _perturbed(image, labels, shown)
    while batch := list(islice(copies, model.detector.batch_size)):
        scores += [model.score_of(target, rows) for rows in model.detector.detect(batch)]
        advance(len(batch))
    weights, fit = fit_surrogate(shown, np.array(scores))
    # Spread over its patch, a weight counts the same in the heat share whether the patch is large or small. Slivers
    # are taken to be of a usual size, or their noise would outshine the rest.
    pixels = np.bincount(labels.ravel())
    density = normalised(weights / np.maximum(pixels, np.median(pixels) / 2))
    return density[np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)], fit


def fit_surrogate(shown: Flags, scores: Floats) -> Surrogate:
    """Ridge regression in which samples count by their nearness to the whole image, as in the `lime` package."""
    if not np.ptp(scores):
        return Surrogate(np.zeros(shown.shape[1]), 0.0)
    cosine_distance = 1 - np.sqrt(shown.mean(axis=1))
    nearness = np.exp(-((cosine_distance / _KERNEL_WIDTH) ** 2) / 2)
    x, y = (values - np.average(values, axis=0, weights=nearness) for values in (shown, scores))
    weighted = x.T * nearness
    weights = np.linalg.solve(weighted @ x + _RIDGE * np.eye(x.shape[1]), weighted @ y)
    return Surrogate(weights, float(1 - nearness @ (y - x @ weights) ** 2 / (nearness @ y**2)))


def _perturbed(image: Pixels, labels: Labels, shown: Flags) -> Iterator[Pixels]:
    """Hidden patches take the image's mean colour. Their own mean would leave a silhouette, and anything plain, as it
    was; black would bring edges that fog does not have."""
    blank = np.full_like(image, image.mean(axis=(0, 1)).round())
    table = np.zeros(256, np.uint8)
    for row in shown:
        table[: len(row)] = row
        yield np.asarray(cv2.copyTo(image, cv2.LUT(labels, table), blank.copy()))


_NEAR, _FAR = 60, 30
_MARGIN = 0.25
_LEAST_MARGIN_PX = 8
_WORKING_PX = 192


def superpixels(image: Pixels, box: NDArray[np.floating]) -> Labels:
    """With patches of one size, a distant pedestrian would lie within a single one."""
    margin = max(_MARGIN * max(box[2:4] - box[:2]), _LEAST_MARGIN_PX)
    x0, y0, x1, y1 = np.clip(box[:4] + margin * np.array([-1, -1, 1, 1]), 0, image.shape[1::-1] * 2).astype(int)
    labels = _slic(image, _FAR)
    if x0 < x1 and y0 < y1:
        labels[y0:y1, x0:x1] = labels.max() + 1 + _slic(image[y0:y1, x0:x1], _NEAR)
    numbers = np.cumsum(np.bincount(labels.ravel()) > 0) - 1
    return np.asarray(numbers.clip(max=255).astype(np.uint8)[labels])


def _slic(image: Pixels, count: int) -> NDArray[np.int32]:
    size = image.shape[1], image.shape[0]
    small = shrink(image, fitted_size(*size, _WORKING_PX))
    # Smoothed, since snow and rain would otherwise break the patches into crumbs, which SLIC then merges at random.
    labels = slic(small, count, compactness=20, sigma=1, start_label=0).astype(np.int32)
    return np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
