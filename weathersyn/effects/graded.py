"""Effects that come in the five severities of the ImageNet-C benchmark."""

from typing import Annotated, ClassVar

import numpy as np

from weathersyn.effects.base import Drawn
from weathersyn.effects.ranges import Between, WholeRange
from weathersyn.effects.scaled import ScaledEffect

Severity = Annotated[WholeRange, Between(1, 5, whole=True)]


class GradedEffect(ScaledEffect):
    """An effect whose `severity` supplies the parameters that are left out."""

    by_severity: ClassVar[dict[str, tuple[float, float, float, float, float]]]

    def draw(self, rng: np.random.Generator) -> Drawn:
        drawn = super().draw(rng)
        grade = drawn["severity"] - 1
        return drawn | {name: values[grade] for name, values in self.by_severity.items() if drawn[name] is None}
