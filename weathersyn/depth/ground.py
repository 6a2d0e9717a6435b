"""Where the ground ends in each column: at the foot of walls and trees above, and at a car's own bonnet below."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.depth.grid import Grid, Plane, smoothstep
from weathersyn.depth.horizon import Gradients, Perspective
from weathersyn.depth.objects import LabelledObject

F = np.float32
_LEAST_BONNET_EDGE = 0.58
_STEP_COST = 0.45


def find_bonnet(grid: Grid, gradients: Gradients, seen: Perspective, objects: Sequence[LabelledObject]) -> Plane:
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
    grid: Grid, gradients: Gradients, seen: Perspective, objects: Sequence[LabelledObject], hidden: NDArray[np.bool_]
) -> Plane:
    """For each column, the y at which the ground ends. The `hidden` cells tell nothing of it."""
    first, rows = min(grid.row(seen.horizon), len(grid.y) - 1), len(grid.y)
    below = np.maximum(grid.y[first:] - F(seen.horizon), F(0.002))[:, None]
    sideways_m = np.abs(grid.x - F(seen.vanishing_x)) * (F(seen.camera_height_m) / below)
    shown = ~hidden[first:]
    red, green, blue = grid.colours[:, first:]
    brightness = red + green + blue + 45
    tones = np.sqrt(brightness), (red - blue) / brightness, (2 * green - red - blue) / brightness
    ahead = shown & (sideways_m < 2) & (below > 0.4 * below[-1])
    if not ahead.any():
        ahead = below >= below[-1] + 0 * sideways_m
    light, warm, leafy = (tone - np.sort(tone[ahead][::3])[np.count_nonzero(ahead) // 6] for tone in tones)
    # A shadow on the road is darker and bluer than the road, and its markings are brighter.
    unlike = np.maximum(-light * F(0.2), light * F(0.08)) + np.abs(warm) * F(7) + np.abs(leafy) * F(7)
    across, down = np.abs(gradients.across[first:]), np.abs(gradients.down[first:])
    upright = np.minimum(np.maximum(across - down, 0) * F(1 / 6), F(1.5))
    expected = F(0.9) * smoothstep(1.2 - sideways_m / 8) + F(1.0) * smoothstep(below / F(0.14)) - F(0.45)
    evidence = (expected + F(0.5) - np.minimum(unlike, F(1.5)) - F(1.3) * grid.blurred(upright, 0.02)) * shown
    # Behind an object, the ground goes on as it does on either side.
    beside = grid.blurred(evidence, 0.4, 0) / (grid.blurred(shown, 0.4, 0) + F(0.05))
    evidence, edges = np.where(shown, evidence, beside), np.minimum(down * F(1 / 25), F(0.8)) * shown
    for one in objects:  # the ground reaches at least to the feet of what stands on it
        if one.kind.height_m:
            under = np.s_[max(grid.row(one.y1) - first, 0) :, grid.column(one.x0) : grid.column(one.x1)]
            evidence[under] += F(0.7)
            edges[under] = 0
    ends = first + _cheapest_line(evidence, edges)
    return np.asarray(ends * F(grid.height / rows), F)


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
