"""The one type of an image in memory."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""H x W x 3 in RGB order, unless it is said to be grey."""
