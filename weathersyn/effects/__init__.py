"""Weather effects: an RGB uint8 image in, a new one out."""

from weathersyn.effects.base import Effect, Step
from weathersyn.effects.cloud_fog import CloudFog
from weathersyn.effects.compose import Compose, OneOf
from weathersyn.effects.night import Night
from weathersyn.effects.outside_albumentations import Albumentations
from weathersyn.effects.outside_imgaug import Imgaug
from weathersyn.effects.overexposure import Overexposure
from weathersyn.effects.radial_fog import RadialFog
from weathersyn.effects.rain import Rain
from weathersyn.effects.sandstorm import Sandstorm
from weathersyn.effects.snow import Snow
from weathersyn.effects.streak_rain import StreakRain
from weathersyn.effects.white_fog import WhiteFog

EFFECTS: dict[str, type[Effect]] = {
    effect.name: effect
    for effect in (
        Rain,
        Snow,
        RadialFog,
        CloudFog,
        Sandstorm,
        WhiteFog,
        StreakRain,
        Overexposure,
        Night,
        Imgaug,
        Albumentations,
    )
}

__all__ = [
    "EFFECTS",
    "Albumentations",
    "CloudFog",
    "Compose",
    "Effect",
    "Imgaug",
    "Night",
    "OneOf",
    "Overexposure",
    "RadialFog",
    "Rain",
    "Sandstorm",
    "Snow",
    "Step",
    "StreakRain",
    "WhiteFog",
]
