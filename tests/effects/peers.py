"""The nine effects as people compute them today: imgaug, and the papers' formulas in plain NumPy and OpenCV.

The tests hold weathersyn's pixels against these, and the benchmarks its speed. All count in the image's own pixels.
imgaug's snow and fog seed NumPy's global generator, so call them from one thread of a process.
"""

from collections.abc import Callable

import cv2
import numpy as np
from imgaug import augmenters
from numpy.typing import NDArray

Image = NDArray[np.uint8]


def rain(image: Image, seed: int) -> Image:
    augmenter = augmenters.Rain(drop_size=(0.4, 0.5), speed=(0.1, 0.2))
    # A new Rain's three layers are copies of one generator, so they would draw the same drops on top of each other.
    # This gives each a generator of its own, much as they drift apart in an augmenter that is used for many images.
    augmenter.seed_(seed)
    return augmenter(image=image)


def snow(image: Image, seed: int, severity: int = 2) -> Image:
    return augmenters.imgcorruptlike.Snow(severity=severity, seed=seed)(image=image)


def radial_fog(image: Image, seed: int, beta: float = 0.08, brightness: float = 0.8) -> Image:
    height, width = image.shape[:2]
    rows, columns = np.ogrid[:height, :width]
    depth = np.sqrt(max(height, width)) - 0.04 * np.sqrt((rows - height // 2) ** 2 + (columns - width // 2) ** 2)
    transmission = np.minimum(1, np.exp(-beta * depth))[..., None]
    return np.rint(image * transmission + 255 * brightness * (1 - transmission)).astype(np.uint8)


def cloud_fog(image: Image, seed: int, severity: int = 1) -> Image:
    return augmenters.imgcorruptlike.Fog(severity=severity, seed=seed)(image=image)


def sandstorm(image: Image, seed: int, severity: int = 1) -> Image:
    tinted = 0.4 * cloud_fog(image, seed, severity) + (0.6 * np.array([222, 169, 103]) + 0.1 * 255)
    return np.rint(tinted).clip(0, 255).astype(np.uint8)


def white_fog(image: Image, seed: int, intensity: float = 0.5) -> Image:
    return cv2.GaussianBlur(cv2.addWeighted(image, 1 - intensity, np.full_like(image, 255), intensity, 0), (7, 7), 0)


def streak_rain(image: Image, seed: int, intensity: float = 0.5) -> Image:
    rng = np.random.default_rng(seed)
    height, width = image.shape[:2]
    layer = np.zeros_like(image)
    for _ in range(int(2000 * intensity)):
        x, y = int(rng.integers(width)), int(rng.integers(height))
        length, angle = rng.integers(15, 25), rng.uniform(0.2, 0.5)
        cv2.line(layer, (x, y), (x + int(length * np.sin(angle)), y + int(length * np.cos(angle))), (255, 255, 255), 2)
    return cv2.addWeighted(image, 0.7, cv2.blur(layer, (7, 1)), 0.3, 0)


def overexposure(image: Image, seed: int, intensity: float = 0.5) -> Image:
    return cv2.GaussianBlur(cv2.convertScaleAbs(image, beta=255 * intensity), (5, 5), 0)


def night(image: Image, seed: int, intensity: float = 0.5, noise_sd: float = 10) -> Image:
    tinted = 0.9 * (1 - intensity) * image + 0.1 * np.array([0, 0, 30])
    noise = np.random.default_rng(seed).normal(0, noise_sd, image.shape)
    return np.rint(tinted + noise).clip(0, 255).astype(np.uint8)


PEERS: dict[str, Callable[[Image, int], Image]] = {
    peer.__name__: peer
    for peer in (rain, snow, radial_fog, cloud_fog, sandstorm, white_fog, streak_rain, overexposure, night)
}
