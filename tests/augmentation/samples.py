"""An image with two objects, and weather that every image gets."""

import numpy as np

from weathersyn import RandomWeather

IMAGE = np.full((48, 64, 3), 100, np.uint8)
IMAGE[12:24, 8:20] = 10
# The first box has contrast, which weather can erase. The second is flat, and has none to lose.
BOXES = [[4, 8, 24, 40], [40, 8, 60, 40]]

PLUGIN = """
from weathersyn.effects import Effect

class Dim(Effect):
    name = "dim"

    def apply(self, image):
        return image // 2
"""


def always(*steps, **keys):
    return RandomWeather({"conditions": {"a": list(steps)}, **keys}, share=1)
