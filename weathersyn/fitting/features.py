"""The look of a picture in a few numbers: those that weather changes more than scenery does."""

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import shrink

Table = NDArray[np.float64]
SIZE = 256, 144
_BANDS = slice(0, 40), slice(40, 72), slice(72, 100), slice(100, 144)
_QUANTILES = np.array([0.01, 0.15, 0.5, 0.85, 0.99])


def features_of(image: Pixels) -> Table:
    """For each of four bands from sky to foreground: its brightness, colour, and contrast at three scales."""
    lab = cv2.cvtColor(shrink(image, SIZE), cv2.COLOR_RGB2LAB)
    lightness, red, yellow = (plane.astype(np.float32) for plane in cv2.split(lab))
    soft, softer = cv2.blur(lightness, (3, 3)), cv2.blur(lightness, (11, 11))
    upright = cv2.absdiff(lightness, cv2.blur(lightness, (3, 1)))
    specks = cv2.morphologyEx(lightness, cv2.MORPH_TOPHAT, np.ones((3, 3), np.uint8))
    details = np.array([cv2.absdiff(lightness, soft), cv2.absdiff(soft, softer), upright, specks])
    values = []
    for band in _BANDS:
        levels = np.sort(lightness[band][::2, ::2], axis=None)
        spread = levels[(_QUANTILES * len(levels)).astype(int)]
        colours = [statistic[0, 0] for plane in (red, yellow) for statistic in cv2.meanStdDev(plane[band])]
        contrasts = [*details[:, band].mean(axis=(1, 2)), *colours[1::2], (spread[-1] - spread[0]) / 10]
        values += [*spread / 50, *(np.array(colours[::2]) - 128) / 8, *np.log(np.add(contrasts, 0.15))]
    return np.array(values)
