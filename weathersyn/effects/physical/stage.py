"""An image's coarse grid: the distance, sky and road of each cell, and the light being worked out on it."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.view import Plane, View, smoothstep
from weathersyn.effects.kernels.light import relight, skylike
from weathersyn.effects.kernels.sprites import add_glows, add_lights

Values = NDArray[np.floating]

_LEVELS = np.arange(256) / 255
LIGHT_OF_LEVEL = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(np.float32)
EXTINCTION = 2.996
"""-ln(0.05): the extinction over one visibility, after which 5% of the contrast is left."""

_SKY_BEYOND_M = 50


class Stage:
    """Positions are in long sides of the image, colours are linear RGB, and planes come before rows."""

    def __init__(self, image: Pixels, view: View, seed: int) -> None:
        height, width = image.shape[:2]
        self.image, self.view, self.rng = image, view, np.random.default_rng(seed)
        self.height, self.width = height / max(height, width), width / max(height, width)
        self.shape = rows, columns = view.grid(height, width)
        self.x = ((np.arange(columns) + 0.5) * (self.width / columns)).astype(np.float32)
        self.y = ((np.arange(rows) + 0.5) * (self.height / rows)).astype(np.float32)
        self.focal, self.horizon = view.geometry.focal, view.geometry.horizon * self.height
        self.gain, self.glow = np.ones((3, *self.shape), np.float32), np.zeros((3, *self.shape), np.float32)
        self.saturation = 1.0
        self.new_sky: tuple[Plane, Sequence[float]] | None = None
        self.lights: list[Plane] = []
        """Rows for `add_lights`."""

    @cached_property
    def inverse_depth(self) -> Plane:
        return self.view.inverse_depth(self.x, self.y, self.horizon)

    @cached_property
    def small(self) -> Pixels:
        rows, columns = self.shape
        double = cv2.resize(self.image, (2 * columns, 2 * rows), interpolation=cv2.INTER_LINEAR_EXACT)
        return np.asarray(cv2.resize(double, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)

    @cached_property
    def light(self) -> Plane:
        return np.array([cv2.LUT(plane, LIGHT_OF_LEVEL) for plane in cv2.split(self.small)], np.float32)

    @cached_property
    def sky(self) -> Plane:
        """Where sky may be: what has its colour and hangs together with the top of the image, and a little more."""
        may_be = (skylike(self.light) > 0.4) & (self.y < self.horizon + 0.05)[:, None]
        if self.view.measured is not None:
            may_be &= self.inverse_depth < 1 / _SKY_BEYOND_M
        # Closed, so that wires and branches do not cut the sky into pieces.
        joined = cv2.morphologyEx(may_be.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        count, numbered = cv2.connectedComponents(joined, connectivity=4)
        pieces, touches = np.asarray(numbered, np.int32), np.zeros(count, np.uint8)
        touches[pieces[: len(pieces) // 8 + 1]], touches[0] = 1, 0
        found, reach = touches.take(pieces), self.cells(0.035)
        if self.view.measured is not None and found.any():  # a map has the skyline itself, at whatever distance
            as_far = self.inverse_depth <= 1.2 * np.median(self.inverse_depth[found > 0])
            return np.asarray(cv2.dilate(as_far.view(np.uint8), np.ones((3, 3), np.uint8)), np.float32)
        return self.blurred(np.asarray(cv2.dilate(found, np.ones((reach, reach), np.uint8)), np.float32), 0.02)

    @cached_property
    def road(self) -> Plane:
        """Ground that has the colour of the middle of the ground, and on which no thing or decoy stands."""
        below = smoothstep((self.y - self.horizon) / 0.02)[:, None]
        if self.view.measured is not None and len(self.y) > 1:
            geometry = self.view.geometry
            slope = np.gradient(self.inverse_depth, axis=0) * (
                len(self.y) / self.height * self.focal * geometry.camera_height_m
            )
            below = smoothstep(4 * slope - 0.3)
        start = min(int(np.searchsorted(self.y, max(self.horizon, 0))), len(self.y) - 1)
        depth, columns = len(self.y) - start, len(self.x)
        middle = self.small[
            start + depth // 5 : start + 2 * depth // 3 + 1 : 2, columns // 3 : 2 * columns // 3 + 1 : 2
        ]
        usual = np.sort(middle.reshape(-1, 3), axis=0)[middle.size // 6]
        gaps = [
            cv2.absdiff(plane, np.full_like(plane, level))
            for plane, level in zip(cv2.split(self.small), usual, strict=True)
        ]
        gap = np.maximum(np.maximum(gaps[0], gaps[1]), gaps[2]).astype(np.float32)
        return below * self._free() * self.blurred(smoothstep(1.5 - gap / (22 + 0.25 * float(usual.max()))), 0.012)

    def _free(self) -> Plane:
        """Falls to 0 in a soft oval on each thing, so that a grey car is not taken for road."""
        x0, y0, x1, y1 = np.array([thing[:4] for thing in self.view.objects], np.float32).reshape(-1, 4).T
        taken = np.zeros((1, *self.shape), np.float32)
        add_glows(taken, np.column_stack([(x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 3, (y1 - y0) / 3, 0 * x0 + 8]))
        return np.asarray(1 - np.minimum(taken[0], 1), np.float32)

    def inverse_depth_at(self, x: Values, y: Values) -> Plane:
        rows, columns = self.shape
        cell = (y * (rows / self.height)).clip(0, rows - 1), (x * (columns / self.width)).clip(0, columns - 1)
        return np.asarray(self.inverse_depth[cell[0].astype(np.intp), cell[1].astype(np.intp)])

    def cells(self, length: float) -> int:
        """A length as an odd number of cells."""
        return 2 * int(length * max(self.shape) / 2) + 1

    def blurred(self, plane: Plane, across: float, down: float | None = None) -> Plane:
        return np.asarray(
            cv2.blur(plane, (self.cells(across), self.cells(across if down is None else down))), np.float32
        )

    def patches(self, across: float, down: float | None = None) -> Plane:
        """Smooth noise from -1 to 1, in patches of about this size."""

        def weights(places: Plane, size: float) -> tuple[NDArray[np.intp], Plane]:
            steps = places / np.float32(size) + np.float32(self.rng.random())
            return steps.astype(np.intp), smoothstep(steps % 1)

        down = across if down is None else down
        (left, rightward), (upper, downward) = weights(self.x, across), weights(self.y, down)
        knots = self.rng.uniform(-1, 1, (int(self.height / down) + 3, int(self.width / across) + 3)).astype(np.float32)
        wide = knots[:, left] + (knots[:, left + 1] - knots[:, left]) * rightward
        return np.asarray(wide[upper] + np.diff(wide, axis=0)[upper] * downward[:, None], np.float32)

    def scale(self, gain: Values | float) -> None:
        self.gain *= gain
        self.glow *= gain

    def overcast(self, share: float) -> None:
        """Clouds hide the sun: the scene is darker and greyer, under an even sky."""
        if share:
            self.scale(1 - 0.55 * share)
            self.saturation *= 1 - 0.45 * share
            self.new_sky = self.sky * np.float32(min(2 * share, 1)), (0.97, 1.0, 1.05)

    def veil(
        self, extinction: Values | float, airlight: Plane, setback_m: float = 0, by_colour: Plane | None = None
    ) -> None:
        """Koschmieder's law. `extinction` is per metre, times `by_colour` for each channel."""
        thickness = (1 / self.inverse_depth + np.float32(setback_m)) * extinction
        thickness = thickness if by_colour is None else thickness * by_colour
        transmission = np.exp(-np.minimum(thickness, 30), dtype=np.float64).astype(np.float32)
        self.scale(transmission)
        self.glow += (1 - transmission) * airlight

    def add_glows(self, lights: Plane) -> None:
        add_glows(self.glow, lights)

    def expose(self, noise: tuple[float, float] | None = None) -> Pixels:
        grain = noise and (*noise, int(self.rng.integers(2**53)))
        out = relight(self.image, self.gain, self.glow, saturation=self.saturation, sky=self.new_sky, noise=grain)
        if self.lights:
            add_lights(out, np.concatenate(self.lights))
        return out


def tinted(level: float, warmth: float, green: float = 0) -> Plane:
    """A grey that leans to orange, or below zero to blue, shaped to multiply planes."""
    return np.array([1 + warmth, 1 + green, 1 - warmth], np.float32).reshape(3, 1, 1) * np.float32(level)
