"""Where the ground ends in each column: at the foot of walls and trees above, and at a car's own bonnet below."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled, inlined
from weathersyn.depth.grid import Picture
from weathersyn.depth.horizon import Gradients, Perspective
from weathersyn.depth.objects import LabelledObject
from weathersyn.depth.planes import Plane

F = np.float32
_LEAST_BONNET_EDGE = 0.52
_STEP_COST = 0.45


def find_bonnet(grid: Picture, gradients: Gradients, seen: Perspective, objects: Sequence[LabelledObject]) -> Plane:
    """For each column, the y at which the bonnet or dashboard starts: the image's height if there is none.

    It is an arch that shows as an edge over nearly the whole width of a wide frame, below every object.
    """
    none = np.full(len(grid.x), grid.height, F)
    lowest_foot = max((one.y1 for one in objects if one.x0 < 0.7 and one.x1 > 0.3), default=0)
    first = grid.row(max(seen.horizon + 0.07, 0.58 * grid.height, lowest_foot - 0.03))
    if not 0.49 < grid.height < 0.64 or seen.certainty < 0.7 or first >= len(grid.y) - 2:
        return none
    # A step between broad bands, which a painted line or a crack is not, with a level edge on it.
    bands = np.cumsum(gradients.down, axis=0)
    step = np.abs(np.roll(bands, -2, axis=0) - np.roll(bands, 3, axis=0))
    step[-2:] = np.abs(gradients.down[-2:])
    level = np.abs(gradients.down) - np.abs(gradients.across)
    edge = np.clip(level * F(1 / 14), 0, 1) * np.minimum(F(0.45) + step * F(1 / 50), 1)
    # Straight ahead, the road has few such edges. At the sides, kerbs and parked cars have many.
    edge *= np.maximum(F(1.55) - np.abs(grid.x - F(0.5)) * F(2.2), 0)
    # Dappled shade and zebra crossings are full of level edges. A bonnet's has plain road above it.
    edge -= F(0.45) * np.roll(grid.blurred(edge, 0, 0.035), 5, axis=0)
    for one in objects:
        edge[: grid.row(one.y1 - 0.03), grid.column(one.x0) : grid.column(one.x1)] = -0.3
    score, arch = _best_arch(edge, first)
    return none if not score else np.minimum((arch + F(0.5)) * F(grid.height / len(grid.y)), none)


@compiled
def _best_arch(edge: Plane, first: int) -> tuple[float, Plane]:
    """Its score, or 0, and its row in each column. The higher of two wins, since wipers make more arches below."""
    rows, columns = edge.shape
    thick = np.zeros((columns // 2, rows), F)
    for x in range(len(thick)):
        for y in range(first, rows):
            thick[x, y] = max(edge[y, 2 * x], edge[y - 1, 2 * x])
    best, found, offsets = F(0), np.zeros(columns, F), np.zeros(columns, F)
    totals, counts = np.zeros(rows - first, F), np.zeros(rows - first, F)
    for sag in range(8):
        for tilt in range(-4, 5):
            totals[:], counts[:] = 0, 0
            for x in range(columns):
                side = F(2 * x / columns - 1)
                offsets[x] = (F(0.011 * sag) * side + F(0.009 * tilt)) * side * F(columns)
            for x in range(len(thick)):
                line = thick[x, max(first + int(offsets[2 * x] + F(100.5)) - 100, 0) :]
                for y in range(min(len(totals), len(line))):
                    totals[y] += line[y]
                    counts[y] += F(1)
            for y in range(len(totals)):
                score = totals[y] / max(counts[y], F(0.8 * len(thick)))
                # Few cameras give more than a third of their picture to the car itself.
                is_good = score >= _LEAST_BONNET_EDGE + 2 * max(0.8 - (first + y) / rows, 0)
                rank = score + F(0.9 * (rows - first - y) / rows)
                if is_good and rank > best:
                    best = rank
                    for x in range(columns):
                        found[x] = offsets[x] + F(first + y - 0.5)
    return float(best), found


def find_ground_line(
    grid: Picture, gradients: Gradients, seen: Perspective, objects: Sequence[LabelledObject], hidden: NDArray[np.bool_]
) -> Plane:
    """For each column, the y at which the ground ends. The `hidden` cells tell nothing of it."""
    first, rows = min(grid.row(seen.horizon), len(grid.y) - 1), len(grid.y)
    below, shown = np.maximum(grid.y[first:] - F(seen.horizon), F(0.002)), ~hidden[first:]
    sideways = np.abs(grid.x - F(seen.vanishing_x)) * F(seen.camera_height_m)
    ahead = shown[::2, ::2] & (sideways[::2] < 2 * below[::2, None]) & (below[::2, None] > 0.4 * below[-1])
    samples = grid.colours[:, first::2, ::2][:, ahead] if ahead.any() else grid.colours[:, -1]
    road = np.sort(samples, axis=1)[:, samples.shape[1] // 2].copy()
    across, down = np.abs(gradients.across[first:]), np.abs(gradients.down[first:])
    rough, upright = grid.blurred(across + down, 0.02), grid.blurred(np.clip(across - down, 0, 9), 0.02)
    evidence = _evidence(grid.colours, road, rough, upright, sideways, below) * shown
    # Behind an object, the ground goes on as it does on either side.
    beside = grid.blurred(evidence, 0.4, 0) / (grid.blurred(shown, 0.4, 0) + F(0.05))
    evidence, edges = np.where(shown, evidence, beside), np.minimum(down * F(1 / 25), F(0.8)) * shown
    if feet := [one[:4] for one in objects if one.kind.height_m]:
        # The ground reaches at least to the feet of what stands on it, and nearly as far on either side.
        x0, _, x1, y1 = np.array(feet, F).T[..., None]
        reached = (y1 + F(0.2) * np.maximum(np.maximum(x0 - grid.x, grid.x - x1), 0)).min(axis=0)
        is_reached = grid.y[first:, None] > reached
        evidence, edges = evidence + F(0.5) * is_reached, edges * ~is_reached
    ends = (first + _cheapest_line(evidence, edges)).astype(F)[None]
    # Snow would show a narrow tongue of ground as a tower, and each step as a right angle.
    closed = cv2.morphologyEx(ends, cv2.MORPH_CLOSE, np.ones((1, grid.odd(0.08)), np.uint8))
    return np.asarray(
        np.maximum(closed, grid.blurred(grid.blurred(closed, 0.03, 0), 0.03, 0))[0] * F(grid.height / rows), F
    )


@compiled
def _evidence(colours: Plane, road: Plane, rough: Plane, upright: Plane, sideways: Plane, below: Plane) -> Plane:
    """For the lowest rows, how much speaks for each cell being ground: its place, its colour and its edges."""
    out, first = np.empty(rough.shape, F), colours.shape[1] - len(rough)
    usual_light, usual_warm, usual_leafy = _tones(road[0], road[1], road[2])
    for y in range(len(out)):
        red, green, blue, drop = colours[0, first + y], colours[1, first + y], colours[2, first + y], below[y]
        for x in range(out.shape[1]):
            light, warm, leafy = _tones(red[x], green[x], blue[x])
            # The road's markings are much brighter than the road, and count for less than a darker thing.
            unlike = max((usual_light - light) * F(0.2), (light - usual_light) * F(0.08))
            unlike += (abs(warm - usual_warm) + abs(leafy - usual_leafy)) * F(7)
            # Grass and sand have other colours than the road, but are as even. Hedges and parked cars are not.
            unlike = min(unlike, F(1.5)) * min(F(0.35) + rough[y, x] * F(1 / 14), F(1))
            expected = F(0.9) * min(max(F(1.3) - sideways[x] / (F(7) * drop), F(0)), F(1)) + min(drop * F(7.5), F(1))
            out[y, x] = expected - unlike - upright[y, x] * F(0.22)
    return out


@inlined
def _tones(red: np.float32, green: np.float32, blue: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    """Brightness, and two hues that a shadow changes little."""
    total = red + green + blue + F(45)
    return np.sqrt(total), (red - blue) / total, (F(2) * green - red - blue) / total


@compiled
def _cheapest_line(evidence: Plane, edges: Plane) -> NDArray[np.int64]:
    """The row in each column that has the most evidence below it and an edge on it, and is near its neighbours'."""
    rows, columns = evidence.shape
    best, origins = np.zeros(rows + 1, F), np.zeros((columns, rows + 1), np.int32)
    for x in range(columns):
        came = origins[x]
        for y in range(rows + 1):
            came[y] = y
            if y and best[y - 1] - F(_STEP_COST) > best[y]:
                best[y], came[y] = best[y - 1] - F(_STEP_COST), came[y - 1]
        for y in range(rows - 1, -1, -1):
            if best[y + 1] - F(_STEP_COST) > best[y]:
                best[y], came[y] = best[y + 1] - F(_STEP_COST), came[y + 1]
        total = F(0)
        for y in range(rows - 1, -1, -1):
            total += evidence[y, x]
            best[y] += total + edges[y, x]
    line, row = np.zeros(columns, np.int64), 0
    for y in range(rows + 1):
        if best[y] > best[row]:
            row = y
    for x in range(columns - 1, -1, -1):
        line[x], row = row, origins[x, row]
    return line
