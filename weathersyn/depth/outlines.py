"""An object's own pixels within its box, from the colours that set it off from what is beside it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn._utils.pixels import Pixels
from weathersyn.depth.edges import Window, cell_colours, links, smooth
from weathersyn.depth.grid import Grid
from weathersyn.depth.objects import LabelledObject
from weathersyn.depth.planes import Matte, Plane

F = np.float32

DISTINCT = 0.3
"""The distinctness above which an object has an outline."""
_EDGE_SHARE = 0.44
_MOST_CELLS = 1600
_FINEST_CELL = 1 / 480
_PALETTE = 16
_BANDS = 6
_SHAPES = {"person": 0, "vehicle": 1, "other": 2}


class Outline(NamedTuple):
    window: Window
    """The part of the image that `matte` covers, in long sides."""
    matte: Matte
    distinctness: float
    """From 0 to 1. A box with nothing in it that the picture shows has none, and gets no outline."""


def find_outline(image: Pixels, grid: Grid, thing: LabelledObject, boxed: NDArray[np.bool_]) -> Outline:
    """`boxed` marks the grid's cells that lie in any box, and so may not be background."""
    width, height = thing.x1 - thing.x0, thing.y1 - thing.y0
    beside, beyond = 0.3 * min(width, height) + 0.004, 0.06 * height + 0.004
    left, top = max(thing.x0 - beside, 0.0), max(thing.y0 - beyond, 0.0)
    window = left, top, min(thing.x1 + beside, grid.width), min(thing.y1 + beyond, grid.height)
    cell = max(((window[2] - left) * (window[3] - top) / _MOST_CELLS) ** 0.5, _FINEST_CELL, 1 / max(image.shape[:2]))
    colours = cell_colours(
        image, window, max(round((window[3] - top) / cell), 1), max(round((window[2] - left) / cell), 1)
    )
    box = float(thing.x0), float(thing.y0), float(thing.x1), float(thing.y1)
    prior, trust = _prior(colours, window, box, _SHAPES[thing.kind.shape], boxed, grid.cells)
    palette, taken = _palette(colours), links(colours, 0.7, 14)
    shares, apart = _reweighed(palette, prior, prior, trust, -1.0)
    smooth(shares, taken)
    shares, _ = _reweighed(palette, prior, shares, trust, apart)
    smooth(shares, taken)
    # Colours also differ across a gradient or a texture. An object's outline lies on edges too, though fewer of
    # those show in a small one.
    is_person, size = thing.kind.shape == "person", min(max((height / cell - 10) / 20, 0), 1)
    on_edges = _on_edges(shares, prior, colours)
    if size and not is_person:  # its top and bottom are as long as its sides
        turned = (np.ascontiguousarray(planes.swapaxes(-1, -2)) for planes in (shares, prior, colours))
        on_edges = min(on_edges, _on_edges(*turned))
    distinctness = min(
        max(
            (apart + on_edges - 0.6 - (0.42 if is_person else 0.27) * size) / (0.2 if is_person else 0.2 + 0.15 * size),
            0,
        ),
        1,
    )
    return Outline(window, _hardened(shares, prior, float(distinctness > DISTINCT)), distinctness)


@compiled
def _prior(
    colours: Plane, window: Window, box: Window, shape: int, boxed: NDArray[np.bool_], cells: int
) -> tuple[Plane, Plane]:
    """The chance that each cell is the object's by its place in the box, and its weight as background."""
    _, rows, columns = colours.shape
    prior, trust = np.zeros((rows, columns), F), np.ones((rows, columns), F)
    for j in range(rows):
        y = window[1] + (j + 0.5) * (window[3] - window[1]) / rows
        down = (y - box[1]) / (box[3] - box[1])
        if shape == 0:  # a narrow head, a trunk, and legs that may be anywhere
            half = 0.4 + 0.38 * min(max((down - 0.08) / 0.12, 0), 1)
            most = 0.93 - 0.33 * min(max((down - 0.55) / 0.25, 0), 1) - 0.15 * max(1 - down / 0.06, 0)
            softness = 0.45 + 0.4 * min(max((down - 0.6) / 0.3, 0), 1)
        elif shape == 1:  # a cabin on a wider body
            half, softness = 0.55 + 0.47 * min(max(down / 0.45, 0), 1), 0.2
            most = 0.97 - 0.45 * max(1 - down / 0.1, 0) - 0.35 * max((down - 0.88) / 0.12, 0)
        else:
            half, softness, most = 0.95 - 0.4 * (2 * down - 1) ** 2, 0.5, 0.85
        for i in range(columns):
            x = window[0] + (i + 0.5) * (window[2] - window[0]) / columns
            across = abs(2 * (x - box[0]) / (box[2] - box[0]) - 1)
            if across < 1 and 0 < down < 1:
                prior[j, i] = 0.04 + (most - 0.04) * min(max(0.5 + (half - across) / (2 * softness), 0), 1)
            elif boxed[min(int(y * cells), boxed.shape[0] - 1), min(int(x * cells), boxed.shape[1] - 1)]:
                trust[j, i] = 0.15
    return prior, trust


@compiled
def _palette(colours: Plane) -> NDArray[np.int32]:
    """For each cell, the number of its colour among a few that k-means finds. Hue counts for more than brightness."""
    _, rows, columns = colours.shape
    count = rows * columns
    points, nearest, gaps = np.empty((3, count), F), np.zeros(count, np.int32), np.empty(count, F)
    light, warm, leafy = points[0], points[1], points[2]
    for j in range(rows):
        for i in range(columns):
            red, green, blue, n = colours[0, j, i], colours[1, j, i], colours[2, j, i], j * columns + i
            light[n], warm[n], leafy[n] = (
                np.sqrt(red + green + blue + F(20)) * F(11),
                red - blue,
                F(2) * green - red - blue,
            )
    totals, seed = np.zeros((_PALETTE, 4), F), count // 2
    for turn in range(3):
        gaps[:] = np.inf
        for number in range(_PALETTE):
            if turn == 0:  # each starts at one of the colours that are worst served so far
                for n in range(number % 7, count if number else 0, 7):
                    seed = n if gaps[n] > gaps[seed] else seed
                a, b, c = light[seed], warm[seed], leafy[seed]
            else:
                members = max(totals[number, 3], F(1e-3))
                a, b, c = totals[number, 0] / members, totals[number, 1] / members, totals[number, 2] / members
            a, b, c = F(a), F(b), F(c)
            for n in range(count):
                gap = (light[n] - a) * (light[n] - a) + (warm[n] - b) * (warm[n] - b) + (leafy[n] - c) * (leafy[n] - c)
                is_nearer = gap + F(40) < gaps[n]  # or the noise of an even road would pass for several colours
                nearest[n], gaps[n] = (np.int32(number) if is_nearer else nearest[n]), (gap if is_nearer else gaps[n])
        totals[:] = 0
        for n in range(count):
            for channel in range(3):
                totals[nearest[n], channel] += points[channel, n]
            totals[nearest[n], 3] += 1
    return nearest.reshape(rows, columns)


@compiled
def _reweighed(
    palette: NDArray[np.int32], prior: Plane, shares: Plane, trust: Plane, apart: float
) -> tuple[Plane, float]:
    """Each cell's chance by Bayes' rule, from the colours of object and background at about its height.

    `apart` is the share of their colours that the two do not have in common, and is measured if negative. Where it is
    low, the box's shape alone counts for nothing.
    """
    rows, columns = palette.shape
    counts = np.zeros((2, _BANDS + 2, _PALETTE + 1), F)
    for j in range(rows):
        band = 1 + j * _BANDS // rows
        for i in range(columns):
            share = shares[j, i] if prior[j, i] else F(0)
            counts[0, band, palette[j, i]] += share * share * share
            counts[1, band, palette[j, i]] += (F(1) - share) * (F(1) - share) * (F(1) - share) * trust[j, i]
    chances = np.zeros((2, _BANDS + 2, _PALETTE), F)
    for side in range(2):
        for band in range(1, _BANDS + 1):
            total = F(1e-6)
            for number in range(_PALETTE):
                near = counts[side, band - 1, number] + counts[side, band + 1, number]
                chances[side, band, number] = counts[side, band, number] + F(0.25) * near
                total += chances[side, band, number]
            for number in range(_PALETTE):
                chances[side, band, number] /= total
    if apart < 0:
        apart = 0.0
        for band in range(1, _BANDS + 1):
            for number in range(_PALETTE):
                apart += max(chances[0, band, number] - chances[1, band, number], 0) / _BANDS
    credit = F(0.15 + 0.85 * min(max((apart - 0.17) / 0.13, 0), 1))
    out = np.zeros((rows, columns), F)
    for j in range(rows):
        band = 1 + j * _BANDS // rows
        for i in range(columns):
            chance = prior[j, i] * credit
            own = chance * (chances[0, band, palette[j, i]] + F(0.01))
            out[j, i] = own / (own + (F(1) - chance) * (chances[1, band, palette[j, i]] + F(0.01)))
    return out, apart


@compiled
def _on_edges(shares: Plane, prior: Plane, colours: Plane) -> float:
    """How far the left and right ends of the object's rows lie on steps of colour, as a mean over the box's rows."""
    rows, columns = shares.shape
    total, count = 0.0, 0
    for j in range(rows):
        first, last, is_boxed = columns, -1, False
        for i in range(columns):
            is_boxed |= prior[j, i] > 0
            if prior[j, i] and shares[j, i] > _EDGE_SHARE:
                first, last = min(first, i), i
        count += 2 * (is_boxed and first > last)
        for edge in (first, last + 1):
            if first <= last and 0 < edge < columns:  # the image's own edge tells nothing
                count += 1
                before, after, step = max(edge - 2, 0), min(edge + 1, columns - 1), F(0)
                for channel in range(3):
                    step = max(step, abs(colours[channel, j, before] - colours[channel, j, after]))
                total += min(5 * step / (colours[1, j, before] + colours[1, j, after] + 60), 1)
    return total / max(count, 1)


@compiled
def _hardened(shares: Plane, prior: Plane, opacity: float) -> Matte:
    out = np.zeros(shares.shape, np.uint8)
    for j in range(len(out)):
        for i in range(out.shape[1]):
            if prior[j, i]:
                out[j, i] = int(
                    F(255 * opacity) * min(max((shares[j, i] - F(_EDGE_SHARE)) * F(5) + F(0.5), F(0)), F(1))
                )
    return out
