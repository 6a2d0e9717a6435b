"""EigenCAM (Muhammad and Yeasin, 2020): a feature map's projection onto its first principal component."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn.detectors.inference.base import FeatureMap, Placement, Rows
from weathersyn.evaluation.explanation.heat import Heat, intersections, normalised
from weathersyn.scoring.tables import Floats

_ORIENTING_DETECTIONS = 30


def eigencam(maps: Sequence[FeatureMap], at: Placement, detections: Rows, size: tuple[int, int]) -> Heat:
    """The mean of each map's heat, at the width and height `size`. The `detections` settle the sign."""
    return normalised(np.mean([_heat(features, at, detections, size) for features in maps], axis=0))


def first_component(features: FeatureMap) -> NDArray[np.float32]:
    """Each cell's projection, with an arbitrary sign.

    One eigenvector of the smaller Gram matrix is all that it takes; an SVD would find every other one too.
    """
    from scipy.linalg import eigh  # slow to load, and a plain evaluation imports this module

    cells = np.nan_to_num(features.reshape(len(features), -1), posinf=0, neginf=0)
    cells -= cells[:, :1].copy()  # so that a constant channel becomes exactly zero, and not its mean's rounding error
    cells -= cells.mean(axis=1, keepdims=True)
    by_channel = len(cells) <= cells.shape[1]
    gram = cells @ cells.T if by_channel else cells.T @ cells
    [value], vectors = eigh(gram, subset_by_index=[len(gram) - 1] * 2, check_finite=False)
    projection = vectors[:, 0] @ cells if by_channel else vectors[:, 0] * np.sqrt(max(value, 0))
    return np.asarray(projection, np.float32).reshape(features.shape[1:])


def _heat(features: FeatureMap, at: Placement, detections: Rows, size: tuple[int, int]) -> Heat:
    # The padding is cut off first, or the strongest component could be the one that tells it from the image.
    (columns, xs), (rows, ys) = (_cells_on_image(features.shape[2 - axis], at, axis) for axis in (0, 1))
    component = first_component(features[:, rows, columns])
    heat = normalised(component * _sign(component, xs, ys, detections))
    scale = np.divide(size, at.original)
    step, start = scale * (xs[1] - xs[0], ys[1] - ys[0]), scale * (xs[0], ys[0])
    onto_image = np.column_stack([np.diag(step), start + step / 2 - 0.5])
    return np.asarray(cv2.warpAffine(heat, onto_image, size, borderMode=cv2.BORDER_REPLICATE))


def _cells_on_image(count: int, at: Placement, axis: int) -> tuple[slice, Floats]:
    """Along one axis: the cells whose centres lie on the image, and their edges in its pixels."""
    edges = (np.linspace(0, at.canvas[axis], count + 1) - at.offset[axis]) * at.original[axis] / at.size[axis]
    distances = np.abs((edges[:-1] + edges[1:]) / 2 - at.original[axis] / 2)
    kept = np.flatnonzero(distances <= max(at.original[axis] / 2, distances.min()))  # a thin image may hold no centre
    return slice(kept[0], kept[-1] + 1), edges[kept[0] : kept[-1] + 2]


def _sign(component: NDArray[np.float32], xs: Floats, ys: Floats, detections: Rows) -> float:
    """The side of the component on which the model's own detections lie, or else the side with the peak.

    No rule on the activations alone will do: some networks answer an object with more activity, and some with less.
    """
    best = detections[np.argsort(-detections[:, 4], kind="stable")[:_ORIENTING_DETECTIONS]]
    cells = np.stack([*np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:])], -1)
    claimed = np.zeros(component.shape)
    for row in best:
        claimed = np.maximum(claimed, row[4] * intersections(cells, row))
    is_even = np.ptp(claimed) <= 1e-6 * claimed.max()
    agreement = component.max() + component.min() if is_even else (component * (claimed - claimed.mean())).sum()
    return -1.0 if agreement < 0 else 1.0
