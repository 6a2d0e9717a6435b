"""Small things drawn into an image where they fall: lamps, falling drops and flakes, and drops on the lens."""

import numpy as np

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Floats, kernel
from weathersyn.effects.kernels.light import to_level, to_light

F = np.float32
_REACH = 4
"""A light ends at this many radii."""


@inlined
def _span(centre: np.float32, reach: np.float32, size: int) -> tuple[int, int]:
    """The pixels within `reach`. Clamped as floats, since a far-off centre does not fit an integer."""
    return int(min(max(centre - reach + F(0.5), F(0)), F(size))), int(min(max(centre + reach + F(0.5), F(0)), F(size)))


@inlined
def _falloff(squared_radii: np.float32) -> np.float32:
    window = F(1) - squared_radii * F(1 / _REACH**2)
    window = window if window > F(0) else F(0)
    core = window / (F(1) + squared_radii)
    return core * core


def add_lights(image: Bytes, lights: Floats) -> None:
    """Each row is x, y and the two radii, in long sides, and the linear RGB at the centre."""
    scaled = _in_pixels(lights, max(image.shape[:2]))
    _add_lights(image.reshape(len(image), -1), scaled, np.empty(3 * image.shape[1], F))


def add_glows(glow: Floats, lights: Floats) -> None:
    """The same on a channels x rows x columns grid of linear light, for what is wide and soft."""
    _add_glows(glow, _in_pixels(lights, max(glow.shape[1:])))


def _in_pixels(lights: Floats, side: int) -> Floats:
    """A light that is smaller than a pixel is spread over one, and keeps its power."""
    scaled = np.array(lights, F)
    scaled[:, :4] *= side
    radii = np.maximum(scaled[:, 2:4], F(0.7))
    scaled[:, 4:] *= (scaled[:, 2:4] / radii).prod(axis=1, keepdims=True)
    scaled[:, 2:4] = radii
    return scaled


@kernel
def _add_lights(image: Bytes, lights: Floats, added: Floats) -> None:
    for light in lights:
        left, right = _span(light[0], light[2] * F(_REACH), image.shape[1] // 3)
        top, bottom = _span(light[1], light[3] * F(_REACH), len(image))
        start, step, red, green, blue = F(left) + F(0.5) - light[0], F(1) / light[2], light[4], light[5], light[6]
        for y in range(top, bottom):
            down = (F(y) + F(0.5) - light[1]) / light[3]
            for x in range(right - left):
                across = (start + F(np.int32(x))) * step
                share = _falloff(across * across + down * down)
                added[3 * x], added[3 * x + 1], added[3 * x + 2] = red * share, green * share, blue * share
            line = image[y, 3 * left : 3 * right]
            for x in range(len(line)):
                line[x] = to_level(to_light(line[x]) + added[x])


@kernel
def _add_glows(glow: Floats, lights: Floats) -> None:
    for light in lights:
        left, right = _span(light[0], light[2] * F(_REACH), glow.shape[2])
        top, bottom = _span(light[1], light[3] * F(_REACH), glow.shape[1])
        start, step = F(left) + F(0.5) - light[0], F(1) / light[2]
        for channel in range(len(glow)):
            power = light[4 + channel]
            for y in range(top, bottom):
                down, line = (F(y) + F(0.5) - light[1]) / light[3], glow[channel, y, left:right]
                for x in range(len(line)):
                    across = (start + F(np.int32(x))) * step
                    line[x] += power * _falloff(across * across + down * down)


def add_particles(image: Bytes, particles: Floats, level: float) -> None:
    """Each row is x, y, the radius and half the trail's height, in long sides, then its slope and its opacity."""
    scaled = np.array(particles, F)
    scaled[:, :4] *= max(image.shape[:2])
    radius = np.maximum(scaled[:, 2], F(0.9))  # as for lights
    scaled[:, 5] *= scaled[:, 2] / radius * (scaled[:, 2] + scaled[:, 3]) / (radius + scaled[:, 3])
    scaled[:, 2] = radius
    _add_particles(
        image.reshape(len(image), -1), scaled[np.argsort((scaled[:, 1] / 16).astype(np.int16), kind="stable")], F(level)
    )


@kernel
def _add_particles(image: Bytes, particles: Floats, level: np.float32) -> None:
    for particle in particles:
        x0, y0, radius, trail, slope, opacity = (
            particle[0],
            particle[1],
            particle[2],
            particle[3],
            particle[4],
            particle[5],
        )
        top, bottom = _span(y0, trail + radius, len(image))
        inverse = F(1) / (radius * radius)
        for y in range(top, bottom):
            down = F(y) + F(0.5) - y0
            along = min(max(down, -trail), trail)
            centre, beyond = x0 + along * slope, (down - along) * (down - along)
            left, right = _span(centre, radius, image.shape[1] // 3)
            line = image[y, 3 * left : 3 * right]
            for x in range(right - left):
                across = F(left + x) + F(0.5) - centre
                cover = max(F(1) - (across * across + beyond) * inverse, F(0)) * opacity
                for channel in range(3):
                    was = F(line[3 * x + channel])
                    line[3 * x + channel] = np.int32(was + (level - was) * cover + F(0.5))


def add_lenses(image: Bytes, blurred: Bytes, drops: Floats, opacity: float) -> None:
    """Each row is x, y and the two radii, in long sides, and the reach of the view in it, which is upside down.

    `blurred` is a small copy of the image.
    """
    scaled = np.array(drops, F) * F(max(image.shape[:2]))
    _add_lenses(image.reshape(len(image), -1), blurred.reshape(len(blurred), -1), scaled, F(opacity))


@kernel
def _add_lenses(image: Bytes, blurred: Bytes, drops: Floats, opacity: np.float32) -> None:
    width, rows, columns = image.shape[1] // 3, len(blurred), blurred.shape[1] // 3
    for drop in drops:
        left, right = _span(drop[0], drop[2], width)
        top, bottom = _span(drop[1], drop[3], len(image))
        step, shrink = F(1) / drop[2], F(columns / width)
        for y in range(top, bottom):
            down = (F(y) + F(0.5) - drop[1]) / drop[3]
            seen = blurred[int(min(max((drop[1] - down * drop[4]) * F(rows / len(image)), F(0)), F(rows - 1)))]
            line = image[y, 3 * left : 3 * right]
            for x in range(right - left):
                across = (F(left + x) + F(0.5) - drop[0]) * step
                inside = F(1) - across * across - down * down
                if inside > 0:
                    cover, rim = min(inside * F(2.5), F(1)) * opacity, F(0.8) + F(0.2) * min(inside * F(1.5), F(1))
                    column = np.uint32(min(max((drop[0] - across * drop[4]) * shrink, F(0)), F(columns - 1)))
                    for channel in range(3):
                        was = F(line[3 * x + channel])
                        shown = F(seen[3 * column + channel]) * rim
                        line[3 * x + channel] = np.int32(was + (shown - was) * cover + F(0.5))
