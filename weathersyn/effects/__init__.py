"""Weather effects: an RGB uint8 image in, a new one out."""

from weathersyn.effects.base import Effect, Step
from weathersyn.effects.compose import Compose, OneOf
from weathersyn.effects.external.albumentations import Albumentations
from weathersyn.effects.external.imgaug import Imgaug
from weathersyn.effects.physical.camera import Camera
from weathersyn.effects.physical.depth_fog import DepthFog
from weathersyn.effects.physical.dust import Dust
from weathersyn.effects.physical.lens_drops import LensDrops
from weathersyn.effects.physical.low_light import LowLight
from weathersyn.effects.physical.rainfall import Rainfall
from weathersyn.effects.physical.snowfall import Snowfall
from weathersyn.effects.physical.sun_glare import SunGlare
from weathersyn.effects.published.cloud_fog import CloudFog
from weathersyn.effects.published.night import Night
from weathersyn.effects.published.overexposure import Overexposure
from weathersyn.effects.published.radial_fog import RadialFog
from weathersyn.effects.published.rain import Rain
from weathersyn.effects.published.sandstorm import Sandstorm
from weathersyn.effects.published.snow import Snow
from weathersyn.effects.published.streak_rain import StreakRain
from weathersyn.effects.published.white_fog import WhiteFog
from weathersyn.effects.ranges import Between, LogBetween, Range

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
        DepthFog,
        Dust,
        Rainfall,
        Snowfall,
        LowLight,
        SunGlare,
        LensDrops,
        Camera,
        Imgaug,
        Albumentations,
    )
}

__all__ = [
    "EFFECTS",
    "Albumentations",
    "Between",
    "Camera",
    "CloudFog",
    "Compose",
    "DepthFog",
    "Dust",
    "Effect",
    "Imgaug",
    "LensDrops",
    "LogBetween",
    "LowLight",
    "Night",
    "OneOf",
    "Overexposure",
    "RadialFog",
    "Rain",
    "Rainfall",
    "Range",
    "Sandstorm",
    "Snow",
    "Snowfall",
    "Step",
    "StreakRain",
    "SunGlare",
    "WhiteFog",
]
