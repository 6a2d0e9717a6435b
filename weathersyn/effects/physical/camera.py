"""What a cheap camera does to any weather."""

from typing import Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import frame_seed
from weathersyn.effects.base import Effect
from weathersyn.effects.ranges import Between, Range, WholeRange


class Camera(Effect):
    """A camera's own faults, in its order: blur, exposure and white balance, sensor noise, and compression."""

    name = "camera"
    sweep_range = "blur", 1, 12
    version = 2
    textured = True
    restless = True

    sensor_px: Annotated[WholeRange, Between(16, 8192, whole=True)] = (480, 960)
    """The long side at which the camera records. A larger image loses its finer detail, and keeps its size."""

    blur: Annotated[Range, Between(0, 20)] = (0.0, 1.5)
    """The standard deviation of the lens's blur, in thousandths of the long side."""

    exposure_ev: Annotated[Range, Between(-8, 8)] = 0.0
    """Each step doubles the light."""

    auto_levels: Annotated[Range, Between(0, 1)] = 0.0
    """How far the darkest and the brightest 1% of the picture are stretched to black and white."""

    warmth: Annotated[Range, Between(-0.9, 0.9)] = 0.0
    """The white balance's lean to orange, or below zero to blue."""

    green: Annotated[Range, Between(-0.9, 0.9)] = 0.0
    """Its lean to green, or below zero to magenta."""

    saturation: Annotated[Range, Between(0, 3)] = 1.0
    """0 is grey."""

    shot_noise: Annotated[Range, Between(0, 0.05)] = (0.0001, 0.002)
    """The variance of the noise per unit of light, at a long side of 1280 px or more."""

    jpeg_quality: Annotated[WholeRange, Between(1, 100, whole=True)] = (30, 80)
    """100 leaves compression out."""

    def apply(
        self,
        image: Pixels,
        *,
        sensor_px: int,
        blur: float,
        exposure_ev: float,
        auto_levels: float,
        warmth: float,
        green: float,
        saturation: float,
        shot_noise: float,
        jpeg_quality: int,
        seed: int,
        frame: int = 0,
    ) -> Pixels:
        import cv2

        from weathersyn.effects.kernels.light import Lighting, relight
        from weathersyn.effects.physical.low_light import sensor_noise
        from weathersyn.effects.physical.stage import LIGHT_OF_LEVEL, tinted
        from weathersyn.effects.published.base import reduced

        def resized(picture: Pixels, shape: tuple[int, ...]) -> Pixels:
            if picture.shape[:2] == shape:
                return picture
            return np.asarray(cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_LINEAR_EXACT), np.uint8)

        side, seen = min(sensor_px, max(image.shape[:2])), image
        while max(seen.shape[:2]) > 2 * side:  # interpolation alone would pass over pixels
            seen = resized(seen, reduced(seen, 2))
        seen = resized(seen, reduced(image, max(image.shape[:2]) / side))
        if (sd := blur * side / 1000) > 0.25:
            seen = np.asarray(cv2.GaussianBlur(seen, (0, 0), sd), np.uint8)
        shot, read = sensor_noise(shot_noise, side) or (0, 0)
        levels = np.sort(seen[:: side // 48 + 1, :: side // 48 + 1], axis=None)
        darkest, brightest = LIGHT_OF_LEVEL[levels[[len(levels) // 100, -1 - len(levels) // 100]]].tolist()
        black, white = auto_levels * darkest, 1 + auto_levels * (brightest - 1)
        gain = tinted(2**exposure_ev / max(white - black, 0.05), warmth, green)
        seen = relight(
            seen, Lighting(saturation, gain=gain, glow=-black * gain, noise=(shot, read, frame_seed(seed, frame)))
        )
        if jpeg_quality < 100:
            _, data = cv2.imencode(
                ".jpg", cv2.cvtColor(seen, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality]
            )
            seen = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), np.uint8)
        return resized(seen, image.shape[:2])
