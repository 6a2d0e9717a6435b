"""The labelled objects of a street scene, at their real sizes: pedestrians and cars."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from weathersyn.demonstration.canvas import Canvas, Floats, ellipses, points, rectangles
from weathersyn.demonstration.street import on_ground, pick, round_shadow

_SKIN = ((240, 200, 172), (222, 172, 134), (180, 124, 88), (122, 82, 58))
_HAIR = ((34, 28, 28), (84, 54, 36), (196, 158, 92), (186, 186, 186), (140, 66, 36))
_TOPS = (
    (206, 52, 50), (240, 188, 48), (44, 104, 190), (40, 140, 108), (236, 234, 228), (232, 116, 44),
    (126, 70, 150), (42, 48, 66), (226, 124, 156), (54, 164, 190),
)  # fmt: skip
_TROUSERS = ((38, 52, 92), (32, 32, 38), (62, 92, 140), (160, 138, 100), (82, 56, 46))
_PAINT = (
    (196, 40, 42), (36, 84, 168), (232, 234, 236), (178, 184, 192), (48, 52, 60), (240, 190, 44),
    (36, 116, 96), (224, 112, 40), (104, 164, 204),
)  # fmt: skip
_RUBBER = (26, 26, 30)
_GLASS = np.array((48, 66, 86))


@dataclass(frozen=True)
class Pedestrian:
    """A flat figure that faces the camera's plane."""

    label: ClassVar[str] = "pedestrian"
    width_m: ClassVar[float] = 0.8
    length_m: ClassVar[float] = 0.0

    x_m: float
    z_m: float
    height_m: float

    def shadow(self, sun: float) -> Floats:
        return round_shadow(self.x_m + sun * 0.6, self.z_m + 0.05, 0.34 + abs(sun) * 0.6, 0.22)

    def draw(self, canvas: Canvas, rng: Generator) -> None:
        facing = rng.choice([-1, 1]) * rng.uniform(0.92, 1.12)  # a mirror, and the figure's build

        def paint(outline: tuple[ArrayLike, ArrayLike], colour: ArrayLike) -> None:
            """Outlines are in units of the figure's height."""
            across, up = (np.multiply(coordinate, self.height_m) for coordinate in outline)
            canvas.solid(points(self.x_m + facing * across, up, self.z_m), colour)

        def limb(across: ArrayLike, up: ArrayLike, radii: ArrayLike, colour: ArrayLike) -> None:
            x, y, radius = np.asarray(across), np.asarray(up), np.asarray(radii)
            paint(ellipses(x, y, radius, radius), colour)
            ends = np.array([[0, 0, 1, 1], [1, 1, 2, 2]])
            paint((x[ends] + radius[ends] * (-1, 1, 1, -1), y[ends]), colour)

        skin, hair, top, trousers = (pick(rng, colours) for colours in (_SKIN, _HAIR, _TOPS, _TROUSERS))
        shoes = pick(rng, (_RUBBER, _RUBBER, (226, 226, 222)))
        in_profile, stride = rng.random() < 0.5, rng.uniform(0.05, 0.15)
        chest = 0.068 if in_profile else 0.1

        def arm(side: int, colour: Floats) -> None:
            swing = (0, stride * 0.5 - side * 0.015, stride * 0.95) if in_profile else (0.098, 0.125, 0.125)
            paint(ellipses(side * swing[2], 0.485, 0.021, 0.027), skin)
            limb(np.multiply(side, swing), (0.785, 0.65, 0.525), (0.032, 0.027, 0.022), colour)

        arm(1, top * 0.72)
        for side, gain in ((-1, 0.78), (1, 1.0)):
            leg = (0.01, stride * 0.5 + side * 0.02, stride) if in_profile else (0.045, 0.05, 0.048)
            lift = stride * 0.2 * (side < 0)
            paint(ellipses(side * leg[2] + 0.018 * in_profile, 0.02 + lift, 0.03 + 0.018 * in_profile, 0.02), shoes)
            limb(np.multiply(side, leg), (0.5, 0.28, 0.055 + lift), (0.05, 0.037, 0.025), trousers * gain)
        paint(rectangles(-0.022, 0.022, 0.8, 0.89), skin * 0.85)
        hem, flare = (0.36, 1.18) if rng.random() < 0.3 else (0.48, 0.95)  # a coat, or a jacket
        body = chest * np.array([-flare, flare, 1, 0.9, 0.3, -0.3, -0.9, -1])
        heights = np.array([hem, hem, 0.77, 0.812, 0.838, 0.838, 0.812, 0.77])
        paint((body, heights), top)
        paint((np.maximum(body, chest * 0.45), np.minimum(heights, 0.83)), top * 0.87)
        if in_profile and rng.random() < 0.4:
            paint(ellipses(-0.09, 0.69, 0.048, 0.105), pick(rng, _TOPS) * 0.7)
        arm(-1, top * 0.82)
        paint(ellipses(-0.008 * in_profile, 0.94, 0.054, 0.06), hair)
        if rng.random() < 0.4:
            paint(ellipses(-0.025 * in_profile, 0.89, 0.042 if in_profile else 0.06, 0.075), hair)
        if in_profile or rng.random() < 0.7:
            paint(ellipses(0.014 * in_profile, 0.915, 0.042, 0.052), skin)


@dataclass(frozen=True)
class Car:
    """A solid car that lies along the road, with its near end at `z_m`."""

    label: ClassVar[str] = "car"
    width_m: ClassVar[float] = 1.8

    x_m: float
    z_m: float
    height_m: float
    length_m: float
    oncoming: bool

    def shadow(self, sun: float) -> Floats:
        left, right = self.x_m - 0.95 + min(sun, 0), self.x_m + 0.95 + max(sun, 0)
        return on_ground(left, right, self.z_m - 0.1, self.z_m + self.length_m)

    def _at(self, across: ArrayLike, up: ArrayLike, along: ArrayLike) -> Floats:
        return points(np.add(self.x_m, across), up, np.add(self.z_m, along))

    def draw(self, canvas: Canvas, rng: Generator) -> None:
        paint, length, roof = pick(rng, _PAINT), self.length_m, self.height_m
        half, waist = self.width_m / 2, roof * 0.62
        inner = 1 if canvas.camera.x_m > self.x_m else -1  # the side that the camera can see
        flank_shows = abs(canvas.camera.x_m - self.x_m) > half
        axles = np.array([length - 0.8, 0.8])
        for along in axles:
            canvas.solid(self._at(*rectangles([-half, half - 0.24], [0.24 - half, half], 0, 0.5), along - 0.2), _RUBBER)

        profile = [(0, 0.24), (0, waist - 0.16), (0.1, waist - 0.06), (0.8, waist)]
        profile += [(length - along, up) for along, up in reversed(profile)]
        self._draw_hull(canvas, np.array([(half, up, along) for along, up in profile]), paint)
        boot = rng.choice([0.15, 0.75])  # a hatchback, or a saloon
        near, far = (1.15, length - boot) if self.oncoming else (boot, length - 1.15)
        cabin = [(half - 0.03, waist - 0.04, near), (half - 0.24, roof - 0.04, near + 0.55)]
        cabin += [(half - 0.255, roof, near + 0.85), (half - 0.255, roof, far - 0.85)]
        cabin += [(half - 0.24, roof - 0.04, far - 0.55), (half - 0.03, waist - 0.04, far)]
        screen, *_, flank = self._draw_hull(canvas, np.array(cabin), paint)
        canvas.decal(_inset(screen, (0.06, 0.94), (0.16, 0.92)), _GLASS)
        canvas.decal(_inset(screen, (0.06, 0.94), (0.66, 0.92)), _GLASS * 1.6)
        if flank_shows:
            for span in ((0.07, 0.48), (0.52, 0.93)):
                canvas.decal(_inset(flank[[0, 5, 4, 1]], span, (0.14, 0.9)), _GLASS * 0.85)
            for radius, colour in ((0.33, _RUBBER), (0.19, (176, 180, 186)), (0.06, (70, 72, 78))):
                along, up = ellipses(axles, 0.33, radius, radius)
                canvas.solid(self._at(inner * half, up, along), colour)
        mirrors = np.array([inner] if flank_shows else [-1, 1]) * (half + 0.04)
        mirrors_along = near + 0.4 if self.oncoming else far - 0.5
        if flank_shows or self.oncoming:
            canvas.solid(self._at(*ellipses(mirrors, waist + 0.08, 0.1, 0.06), mirrors_along), paint * 0.6)
        self._draw_near_end(canvas, waist - 0.16, paint)

    def _draw_hull(self, canvas: Canvas, profile: Floats, paint: Floats) -> list[Floats]:
        """Paint the visible faces of a convex profile of (half width, up, along). Returns them all, flank last."""
        half, up, along = profile.T
        left, right = self._at(-half, up, along), self._at(half, up, along)
        faces = [np.array([left[a], right[a], right[b], left[b]]) for a, b in pairwise(range(len(profile)))]
        eye = np.array((canvas.camera.x_m, canvas.camera.height_m, 0))
        for face in faces:
            _, rise, run = face[3] - face[0]
            outward = np.array((0, run, -rise)) / np.hypot(rise, run)
            if outward @ (eye - face[0]) > 0:
                canvas.solid(face, paint * (0.86 + 0.16 * outward[1]) + 20 * outward[1])
        flank = right if eye[0] > self.x_m else left
        if abs(eye[0] - self.x_m) > half.max():
            canvas.solid(flank, paint * 0.7)
        return [*faces, flank]

    def _draw_near_end(self, canvas: Canvas, top: float, paint: Floats) -> None:
        def panel(left: ArrayLike, right: ArrayLike, low: float, high: float, colour: ArrayLike) -> None:
            canvas.decal(self._at(*rectangles(left, right, low, high), 0), colour)

        panel(-0.89, 0.89, 0.25, 0.34, (40, 40, 46))
        panel(-0.89, 0.89, 0.5, 0.52, paint * 0.6)
        panel([-0.88, 0.46], [-0.46, 0.88], top - 0.16, top, (44, 36, 40))
        panel([-0.86, 0.48], [-0.48, 0.86], top - 0.14, top - 0.02, (250, 246, 222) if self.oncoming else (232, 44, 38))
        if self.oncoming:
            panel(-0.38, 0.38, top - 0.17, top - 0.02, _RUBBER)
        panel(-0.26, 0.26, 0.37, 0.49, (236, 234, 220))
        letters = np.array([-0.21, -0.14, -0.04, 0.03, 0.1, 0.17])
        panel(letters, letters + 0.035, 0.405, 0.455, (70, 70, 76))


def _inset(quad: Floats, across: tuple[float, float], up: tuple[float, float]) -> Floats:
    """The part of a quadrilateral between two fractions of its width and two of its height."""
    x, y = (fractions.reshape(4, 1) for fractions in rectangles(*across, *up))
    part: Floats = (quad[0] * (1 - x) + quad[1] * x) * (1 - y) + (quad[3] * (1 - x) + quad[2] * x) * y
    return part
