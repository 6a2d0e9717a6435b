"""The sweep's picture."""

import warnings
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from weathersyn.evaluation.sweeping.axis import Axis
from weathersyn.reports.charts import STYLE, looks

_PANELS = {"map50": "mAP50, %", "recall": "Recall at the model's own threshold, %"}


def plot(results: dict[str, Any], axis: Axis) -> bytes:
    """A PNG, with the weather getting worse to the right."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure, file = Figure((10, 4), layout="constrained"), BytesIO()
        for axes, (key, title) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
            lines = []
            for name, look in looks(results).items():
                model, style = results["models"][name], {"color": look.colour}
                scores = (
                    100 * np.array([[point[key], *(point[f"{key}_ci"] or [np.nan] * 2)] for point in model["points"]]).T
                )
                lines += axes.plot(axis.values, scores[0], marker=look.marker, ms=4, linestyle=look.dash, **style)
                axes.fill_between(axis.values, *scores[1:], alpha=0.15, lw=0, **style)
                axes.axhline(100 * model["clear"][key], linestyle="dotted", lw=1, **style)
                if key == "recall" and (point := model["breaking_point"]) and point["value"] is not None:
                    axes.plot(point["value"], 50 * model["clear"][key], "x", ms=10, mew=2, **style)
            axes.set(xscale="log" if axis.is_log else "linear", ylim=(0, 102), ylabel=title)
            axes.set_xlabel(f"{axis.parameter} of {results['effect']}")
            axes.set_xticks(axis.values, [f"{value:g}" for value in axis.values])
            axes.minorticks_off()
            axes.xaxis.set_inverted(axis.values[0] > axis.values[-1])
        figure.legend(lines, list(results["models"]), loc="outside upper left", ncols=4, frameon=False)
        figure.supxlabel("Bands: 95% intervals. Dotted: clear weather. Cross: half of the clear recall.", size=8)
        figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return file.getvalue()
