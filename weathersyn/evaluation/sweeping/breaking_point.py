"""The breaking point: where a detector finds half as many objects as it does in clear weather."""

import numpy as np

from weathersyn.evaluation.sweeping.axis import Axis
from weathersyn.reports.tables import Json
from weathersyn.scoring.tables import Floats


def breaking_point(axis: Axis, clear: Floats, recalls: Floats) -> Json | None:
    """`recalls` has a row for each value and, like `clear`, a column for each resample. None if nothing is found.

    An end of the interval is None where it lies outside the sweep.
    """
    if not clear[0] > 0:
        return None
    usable = clear > 0
    kept = recalls[:, usable] / clear[usable]
    after = (kept <= 0.5).argmax(axis=0)
    lanes, before = np.arange(kept.shape[1]), np.maximum(after - 1, 0)
    high, low = kept[before, lanes], kept[after, lanes]
    places = before + (high - 0.5) / np.where(after > 0, high - low, 1)
    places = np.where(low > 0.5, len(kept), np.where(after == 0, -1, places))

    def value(place: float) -> float | None:
        if not 0 <= place <= len(kept) - 1:
            return None
        between = np.interp(place, range(len(kept)), np.log(axis.values) if axis.is_log else axis.values)
        return float(np.exp(between) if axis.is_log else between)

    ends = np.percentile(places[1:] if len(places) > 1 else places, [2.5, 97.5], method="nearest")
    return {
        "value": value(places[0]),
        "mildest": value(ends[0]),
        "severest": value(ends[1]),
        "kept_at_ends": kept[[0, -1], 0].tolist(),
    }


def sentence(axis: Axis, model: str, name: str, point: Json | None) -> str:
    things = f"{name}s" if name.isalpha() and not name.endswith(("s", "people", "children")) else name
    if point is None:
        return f"{model} finds no {name} even in clear weather."
    if point["value"] is None:
        first, last = point["kept_at_ends"]
        if first <= 0.5:
            return f"{model} has lost {1 - first:.0%} of its {things} at {axis.said(axis.values[0])} already."
        return f"{model} still finds {last:.0%} of its {things} at {axis.said(axis.values[-1])}."
    ends = ((point["mildest"], axis.values[0]), (point["severest"], axis.values[-1]))
    mild, severe = (
        axis.said(end, False) if end is not None else f"beyond {axis.said(edge, False)}" for end, edge in ends
    )
    low, high = (severe, mild) if axis.values[0] > axis.values[-1] else (mild, severe)
    side = "below" if axis.values[0] > axis.values[-1] else "above"
    return f"{model} loses half its {things} {side} {axis.said(point['value'])} (95% interval: {low} to {high})."
