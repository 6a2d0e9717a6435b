"""Filters that follow a picture's edges."""

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled, inlined
from weathersyn._utils.pixels import Pixels
from weathersyn.depth.planes import Matte, Plane

F = np.float32
Window = tuple[float, float, float, float]
"""Left, top, right and bottom, in long sides of the image."""
Indices = NDArray[np.uint32]
_REGULARISER = 60
"""In squared grey levels. Colours that differ by less than its root are not told apart."""
_TILE = 64
_FLAT = 24
"""A matte that varies by no more than this needs no fit."""
_SHARPENING = 1.4


@compiled
def links(colours: Plane, keep: float, contrast: float) -> Plane:
    """For `smooth`: how much each cell takes from the one to its left, and from the one above.

    That is `keep` between equal colours, and half of it across a step of `contrast` grey levels.
    """
    _, rows, columns = colours.shape
    out = np.zeros((2, rows, columns), F)
    for down in range(2):
        for y in range(down, rows):
            line = out[down, y, 1 - down :]
            for channel in range(3):
                here, there = colours[channel, y, 1 - down :], colours[channel, y - down]
                for x in range(len(line)):
                    line[x] += (here[x] - there[x]) * (here[x] - there[x])
            for x in range(len(line)):
                line[x] = F(keep) / (F(1) + line[x] * F(1 / (3 * contrast * contrast)))
    return out


@compiled
def smooth(values: Plane, taken: Plane) -> None:
    """Smooth in place with the recursive filter of Gastal and Oliveira's domain transform."""
    rows, columns = values.shape
    # Columns are the outer loop, so that the rows' chains of results overlap in the processor.
    for x in range(1, columns):
        for y in range(rows):
            values[y, x] += taken[0, y, x] * (values[y, x - 1] - values[y, x])
    for x in range(columns - 1, 0, -1):
        for y in range(rows):
            values[y, x - 1] += taken[0, y, x] * (values[y, x] - values[y, x - 1])
    for y in range(1, rows):
        for x in range(columns):
            values[y, x] += taken[1, y, x] * (values[y - 1, x] - values[y, x])
    for y in range(rows - 1, 0, -1):
        for x in range(columns):
            values[y - 1, x] += taken[1, y, x] * (values[y, x] - values[y - 1, x])


def _pixel_rows(image: Pixels) -> Pixels:
    """Each row's bytes, read-only. numba would compile once more for each other kind of array."""
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    rows.flags.writeable = False
    return rows


def cell_colours(image: Pixels, window: Window, rows: int, columns: int, samples: int = 2) -> Plane:
    """Red, green and blue planes of a part of the image. Each cell is the mean of `samples` by `samples` pixels."""
    left, top, right, bottom = map(float, window)
    return _sampled(_pixel_rows(image), (left, top, right, bottom), rows, columns, samples)


@compiled
def _sampled(image: Pixels, window: Window, rows: int, columns: int, samples: int) -> Plane:
    height, width = len(image), image.shape[1] // 3
    side, out, places = max(height, width), np.zeros((3, rows, columns), F), np.empty((samples, columns), np.uint32)
    for x in range(samples * columns):
        across = window[0] + (x + 0.5) * (window[2] - window[0]) / (samples * columns)
        places[x % samples, x // samples] = 3 * max(min(int(across * side), width - 1), 0)
    for y in range(samples * rows):
        down = window[1] + (y + 0.5) * (window[3] - window[1]) / (samples * rows)
        line, row = image[max(min(int(down * side), height - 1), 0)], y // samples
        red, green, blue, share = out[0, row], out[1, row], out[2, row], F(1 / (samples * samples))
        for starts in places:
            for x in range(columns):
                red[x] += F(line[starts[x]]) * share
                green[x] += F(line[starts[x] + np.uint32(1)]) * share
                blue[x] += F(line[starts[x] + np.uint32(2)]) * share
    return out


def stretched(plane: Plane, shape: tuple[int, ...]) -> Plane:
    """Resized bilinearly. OpenCV's own rounds floats differently on different processors."""
    out = np.empty(shape, F)
    _stretch(np.ascontiguousarray(plane), out)
    return out


@compiled
def _stretch(plane: Plane, out: Plane) -> None:
    (rows, columns), (height, width) = plane.shape, out.shape
    (before, after, rightward), (first, second, downward) = _between(width, columns), _between(height, rows)
    wide, ready = np.empty((2, width), F), 0
    for y in range(height):
        for row in range(max(ready, first[y]), second[y] + 1):
            _stretch_row(plane[row], before, after, rightward, wide[row & 1])
        ready, upper, lower, line, down = second[y] + 1, wide[first[y] & 1], wide[second[y] & 1], out[y], downward[y]
        for x in range(width):
            line[x] = upper[x] + (lower[x] - upper[x]) * down


@compiled
def _between(pixels: int, cells: int) -> tuple[Indices, Indices, Plane]:
    """For each pixel, the cells before and after it, and how far it lies towards the second."""
    before, after, weights = np.empty(pixels, np.uint32), np.empty(pixels, np.uint32), np.empty(pixels, F)
    for x in range(pixels):
        place = min(max((x + 0.5) * cells / pixels - 0.5, 0), cells - 1)
        before[x], after[x], weights[x] = int(place), min(int(place) + 1, cells - 1), place - int(place)
    return before, after, weights


@inlined
def _stretch_row(narrow: Plane, before: Indices, after: Indices, weights: Plane, out: Plane) -> None:
    for x in range(len(out)):
        out[x] = narrow[before[x]] + (narrow[after[x]] - narrow[before[x]]) * weights[x]


def enlarged(matte: Matte, colours: Plane, image: Pixels, window: tuple[int, int, int, int]) -> Matte:
    """A matte on cells of these colours, at each pixel of the `window` (left, top, right, bottom) that they cover.

    This is He and Sun's fast guided filter: around each cell, the matte is fitted as a linear function of colour.
    """
    left, top, right, bottom = window
    out = np.empty((bottom - top, right - left), np.uint8)
    _apply_fits(_fits(matte, colours), _pixel_rows(image), left, top, out)
    return out


@compiled
def _fits(matte: Matte, colours: Plane) -> Plane:
    """For each cell, the weights of red, green and blue, and the constant."""
    rows, columns = matte.shape
    fits = np.zeros((rows, 4, columns), F)
    for y in range(rows):
        top, bottom = max(y - 2, 0), min(y + 3, rows)
        above, below = matte[max(y - 1, 0)], matte[min(y + 1, rows - 1)]
        for x in range(columns):
            value, before, after = matte[y, x], max(x - 1, 0), min(x + 1, columns - 1)
            corners = above[before], above[after], below[before], below[after]
            if max(corners) <= value + _FLAT and min(corners) + _FLAT >= value:
                fits[y, 3, x] = value
                continue
            n = r = g = b = m = rr = rg = rb = gg = gb = bb = rm = gm = bm = F(0)
            for j in range(top, bottom):
                for i in range(max(x - 2, 0) + ((j + y) & 1 if x else 0), min(x + 3, columns), 2):
                    red, green, blue, share = colours[0, j, i], colours[1, j, i], colours[2, j, i], F(matte[j, i])
                    n, r, g, b, m = n + F(1), r + red, g + green, b + blue, m + share
                    rr, rg, rb = rr + red * red, rg + red * green, rb + red * blue
                    gg, gb, bb = gg + green * green, gb + green * blue, bb + blue * blue
                    rm, gm, bm = rm + red * share, gm + green * share, bm + blue * share
            each, ridge = 1 / np.float64(n), _REGULARISER * np.float64(n)
            crr, crg, crb = rr - each * r * r + ridge, rg - each * r * g, rb - each * r * b
            cgg, cgb, cbb = gg - each * g * g + ridge, gb - each * g * b, bb - each * b * b + ridge
            crm, cgm, cbm = rm - each * r * m, gm - each * g * m, bm - each * b * m
            irr, irg, irb = cgg * cbb - cgb * cgb, cgb * crb - crg * cbb, crg * cgb - cgg * crb
            igg, igb, ibb = crr * cbb - crb * crb, crb * crg - crr * cgb, crr * cgg - crg * crg
            scale = 1 / (crr * irr + crg * irg + crb * irb)
            fits[y, 0, x] = (irr * crm + irg * cgm + irb * cbm) * scale
            fits[y, 1, x] = (irg * crm + igg * cgm + igb * cbm) * scale
            fits[y, 2, x] = (irb * crm + igb * cgm + ibb * cbm) * scale
            # Halfway between the window's fit and the one through this cell, so that thin things are not lost.
            constant = (each * m + value) / 2
            for channel, total in enumerate((r, g, b)):
                constant -= fits[y, channel, x] * (each * total + colours[channel, y, x]) / 2
            fits[y, 3, x] = constant
    return fits


@compiled
def _apply_fits(fits: Plane, image: Pixels, left: int, top: int, out: Matte) -> None:
    """In tiles between two rows of cells. Most lie wholly inside or outside the matte, and are only filled."""
    (rows, _, columns), (height, width) = fits.shape, out.shape
    (before, after, rightward), (firsts, seconds, downward) = _between(width, columns), _between(height, rows)
    wide, end = np.empty(8 * _TILE, F), 0
    while end < height:
        start, first, second = end, firsts[end], seconds[end]
        while end < height and firsts[end] == first:
            end += 1
        for x0 in range(0, width, _TILE):
            x1, least, most = min(x0 + _TILE, width), F(255), F(0)
            for row in (first, second):
                for column in range(before[x0], after[x1 - 1] + 1):
                    is_fitted, constant = fits[row, 1, column] != 0, fits[row, 3, column]
                    least, most = (
                        min(least, F(0) if is_fitted else constant),
                        max(most, F(255) if is_fitted else constant),
                    )
            if most <= _FLAT or least >= 255 - _FLAT:
                for y in range(start, end):
                    for x in range(x1 - x0):
                        out[y, np.uint32(x0 + x)] = 255 * (most > _FLAT)
                continue
            for number in range(8):
                narrow = fits[second if number >= 4 else first, number & 3]
                _stretch_row(narrow, before[x0:], after[x0:], rightward[x0:], wide[number * _TILE :][: x1 - x0])
            for y in range(start, end):
                _apply_row(wide, downward[y], image[top + y, 3 * (left + x0) :], out[y, x0:x1])


@inlined
def _apply_row(wide: Plane, down: np.float32, pixels: Pixels, out: Matte) -> None:
    for x in range(len(out)):
        red, green, blue = F(pixels[3 * x]), F(pixels[3 * x + 1]), F(pixels[3 * x + 2])
        upper = wide[x] * red + wide[_TILE + x] * green + wide[2 * _TILE + x] * blue + wide[3 * _TILE + x]
        lower = (
            wide[4 * _TILE + x] * red + wide[5 * _TILE + x] * green + wide[6 * _TILE + x] * blue + wide[7 * _TILE + x]
        )
        value = (upper + (lower - upper) * down - F(127.5)) * F(_SHARPENING) + F(128)
        value = value if value > F(0) else F(0)
        out[x] = np.int32(value if value < F(255) else F(255))
