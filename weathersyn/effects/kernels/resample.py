"""Bring a one-channel layer to another size."""

import cv2
import numpy as np

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Indices, Shape, Words, kernel, share


def fit(layer: Bytes, shape: Shape) -> Bytes:
    """The layer stretched or shrunk to `shape`."""
    if layer.shape == shape:
        return layer
    if max(layer.shape) > 1.25 * max(shape):  # interpolation would pass over pixels, and keep their full contrast
        return np.asarray(cv2.resize(layer, shape[::-1], interpolation=cv2.INTER_AREA), np.uint8)
    step = layer.shape[0] / shape[0], layer.shape[1] / shape[1]
    return interpolate(layer, shape, step, origin=(step[0] / 2 - 0.5, step[1] / 2 - 0.5))


def interpolate(layer: Bytes, shape: Shape, step: tuple[float, float], origin: tuple[float, float] = (0, 0)) -> Bytes:
    """Sample the layer bilinearly on a grid of `shape` points. Points outside it take the nearest edge."""
    rows = _samples(shape[0], step[0], origin[0], layer.shape[0])
    columns = _samples(shape[1], step[1], origin[1], layer.shape[1])
    out = np.empty(shape, np.uint8)
    _interpolate(layer, *rows, *columns, np.empty(layer.shape[1], np.uint16), np.empty((2, shape[1]), np.uint16), out)
    return out


def _samples(count: int, step: float, origin: float, size: int) -> tuple[Indices, Words]:
    """For each point, the pixel before it and how far it lies towards the next, in 256ths."""
    places = ((np.arange(count) * step + origin) * 256 + 0.5).clip(0, (size - 1) * 256).astype(np.int64)
    return (places >> 8).astype(np.uint32), (places & 255).astype(np.uint16)


@inlined
def _stretch(row: Bytes, columns: Indices, weights: Words, pairs: Words, out: Words) -> None:
    # Looking up is the one step that does not vectorise, so it fetches both neighbours at once and does nothing else.
    following = row[1:]
    for x in range(len(following)):
        pairs[x] = row[x] | (following[x] << 8)
    pairs[len(following)] = row[len(following)]
    for x in range(len(out)):
        out[x] = pairs[columns[x]]
    for x in range(len(out)):
        out[x] = (out[x] & 255) * (256 - weights[x]) + (out[x] >> 8) * weights[x]


@kernel
def _interpolate(
    layer: Bytes,
    rows: Indices,
    row_weights: Words,
    columns: Indices,
    column_weights: Words,
    pairs: Words,
    stretched: Words,
    out: Bytes,
) -> None:
    ready = 0
    for y in range(len(out)):
        top = int(rows[y])
        for row in range(max(ready, top), top + 2):
            _stretch(layer[min(row, len(layer) - 1)], columns, column_weights, pairs, stretched[row & 1])
        ready = top + 2
        upper, lower, line = stretched[top & 1], stretched[(top + 1) & 1], out[y]
        down = np.uint16(row_weights[y] << 8)
        up = np.uint16(65535 - down)
        for x in range(len(line)):
            line[x] = np.uint16(share(upper[x], up) + share(lower[x], down) + 129) >> 8
