"""Recall by how much of each object's contrast the weather has left.

There is no average precision by band: a false positive has no contrast left, so it would count against every band, and
a band's score would then rise and fall with its number of objects.
"""

import numpy as np

from weathersyn.scoring.bootstrap import Weights, count
from weathersyn.scoring.tables import Flags, GroundTruth, Ints

BANDS = {"<5%": (0, 0.05), "5-20%": (0.05, 0.2), "20-50%": (0.2, 0.5), ">=50%": (0.5, np.inf)}
"""From the first share, up to but without the second."""


def count_by_band(truth: GroundTruth, flags: list[Flags], weights: Weights) -> Ints:
    """For each band, the objects and then those with each of `flags`, in each resample."""
    bands = (~truth.ignore & (truth.contrast >= low) & (truth.contrast < high) for low, high in BANDS.values())
    return np.array([[count(truth.image[band & flag], weights) for flag in (band, *flags)] for band in bands], np.int64)
