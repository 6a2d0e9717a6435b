"""Weather effects: an RGB uint8 image in, a new one out."""

from weathersyn.effects.base import Effect, Step
from weathersyn.effects.compose import Compose, OneOf

EFFECTS: dict[str, type[Effect]] = {effect.name: effect for effect in ()}

__all__ = ["EFFECTS", "Compose", "Effect", "OneOf", "Step"]
