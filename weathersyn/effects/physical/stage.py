"""An image with its scene, and the light that an effect is working out for it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import frame_seed
from weathersyn.depth.grid import Grid
from weathersyn.depth.planes import Matte, Plane, smoothstep
from weathersyn.depth.scene import SceneMaps
from weathersyn.effects.kernels.light import Field, Lighting, relight
from weathersyn.effects.kernels.sprites import add_glows, add_lights
from weathersyn.effects.kernels.terrain import fill_patches

F = np.float32
Values = NDArray[np.floating]

_LEVELS = np.arange(256) / 255
LIGHT_OF_LEVEL = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(F)
_CELLS, _PIXELS_A_CELL = 128, 4
_KNOTS = 48
"""Noise repeats after this many patches."""


class Stage:
    """Positions are in long sides of the image, colours are linear RGB, and planes come before rows."""

    def __init__(self, image: Pixels, scene: SceneMaps, seed: int) -> None:
        self.image, self.scene, self.rng = image, scene, np.random.default_rng(seed)
        side = max(image.shape[:2])
        self.grid = Grid(image, min(_CELLS, max(side // _PIXELS_A_CELL, min(side, 32))))
        self.sky = self.on_grid(scene.layout.sky)
        self.bonnet = self.at(scene.layout.bonnet[None], self.grid.x, 0 * self.grid.x)
        self.focal, (self.frame, self.seconds) = scene.geometry.focal, scene.moment or (0, 0.0)
        self.horizon, self.vanishing_x, self.camera_height_m, self.certainty = scene.layout.perspective
        self.below = (self.grid.y - F(self.horizon))[:, None]
        """How far each row of the grid is under the horizon."""
        self.lighting = Lighting()
        self.lights: list[Plane] = []
        """Rows for `add_lights`."""

    def light(self) -> Plane:
        """Of the image as it is now, which an earlier effect may have changed."""
        levels = (self.grid.colours_of(self.image, samples=2) + F(0.5)).astype(np.uint8)
        return np.array([cv2.LUT(plane, LIGHT_OF_LEVEL) for plane in levels], F)

    def on_grid(self, matte: Matte) -> Plane:
        cells = cv2.resize(matte, self.grid.shape[::-1], interpolation=cv2.INTER_LINEAR_EXACT)
        return np.asarray(cells * F(1 / 255), F)

    def near_sky(self) -> Plane:
        """The sky and its surroundings, where it shows through leaves and tints the edges of things."""
        return np.asarray(np.minimum(4 * self.grid.blurred(self.sky, 0.08), 1), F)

    def under_sky(self) -> Plane:
        """Wherever a patch of blue is likely to be sky that was not found: in trees, and between houses."""
        is_open = float(smoothstep(self.scene.layout.sky.mean() / 5))
        return np.asarray(np.maximum(self.near_sky(), smoothstep(-self.below / 0.08 - 0.3) * F(is_open)), F)

    def ground(self) -> Plane:
        """Less the objects that stand on it."""
        return self.on_grid(self.scene.ground)

    def at(self, pixels: NDArray[np.generic], x: Values, y: Values) -> Plane:
        """The values of one of the scene's maps at these positions, or at the nearest edge."""
        (rows, columns), side = pixels.shape, max(pixels.shape)
        places = (y * side).clip(0, rows - 1).astype(np.intp), (x * side).clip(0, columns - 1).astype(np.intp)
        return pixels[places].astype(F)

    def is_hidden(self, x: Values, y: Values, distance_m: Values) -> NDArray[np.bool_]:
        """Whether something nearer stands before each of these points."""
        return (self.at(self.scene.inverse_depth, x, y) * distance_m > 1) & (self.at(self.scene.sky, x, y) < 128)

    def patches(self, across: float, down: float | None = None, drift: float = 0) -> Plane:
        """Smooth noise from -1 to 1, in patches of about this size. In a video it moves by `drift` a second."""
        grid, down, (left, top) = self.grid, across if down is None else down, self.rng.random(2)
        knots = self.rng.random((int(grid.height / down) + 3, _KNOTS), F) * 2 - 1
        columns, rows = (
            grid.x / F(across) + F((left + drift * self.seconds / across) % _KNOTS),
            grid.y / F(down) + F(top),
        )
        out = np.empty(grid.shape, F)
        fill_patches(knots, columns, rows, np.empty((len(knots), len(columns)), F), out)
        return out

    def spots(self, lights: Plane) -> Plane:
        """Planes of wide, soft lights, given as for `add_lights` with any number of channels."""
        planes = np.zeros((lights.shape[1] - 4, *self.grid.shape), F)
        add_glows(planes, lights)
        return planes

    def overcast(self, share: float, light: Plane, sky: Field) -> None:
        """Clouds hide the sun: the sky turns to `sky`, colours are duller, and sunlight and shadow draw together."""
        if not share:
            return
        lighting, clouded = self.lighting, F(min(2 * share, 1))
        solid = F(1.02) - self.near_sky() * self.sky
        brightness = self.grid.blurred(np.sqrt(light[1]) * solid, 0.09) / self.grid.blurred(solid, 0.09)
        evened = np.sqrt(np.minimum(F(0.3) / (brightness + F(0.04)), F(1.1)))
        lighting.level = 1 + F(share) * (evened - 1)
        lighting.saturation *= 1 - 0.3 * share
        lighting.grey = self.under_sky() * clouded
        clouds = (
            1 + F(0.05) * (self.patches(0.3, 0.07) + self.patches(0.08, 0.03)) + F(0.25) * np.maximum(self.below, -0.4)
        )
        replaced = F(0.75) * clouded  # the rest, now grey, keeps the picture's own clouds and wires
        lighting.sky, lighting.sky_share = sky * (clouds * replaced), float(replaced)

    def veil(self, extinction: Field, air: Plane) -> None:
        """Fill the air with something of this colour. `extinction` is per metre."""
        self.lighting.extinction, self.lighting.air = extinction, tuple(air.ravel())

    def expose(self, noise: tuple[float, float] | None = None) -> Pixels:
        if noise:
            self.lighting.noise = *noise, frame_seed(int(self.rng.integers(2**53)), self.frame)
        out = relight(self.image, self.lighting, (self.scene.inverse_depth, self.scene.sky, self.scene.ground))
        if self.lights:
            add_lights(out, np.concatenate(self.lights))
        return out


def tinted(level: float, warmth: float, green: float = 0) -> Plane:
    """A grey that leans to orange, or below zero to blue, shaped to multiply planes."""
    return np.array([1 + warmth, 1 + green, 1 - warmth], F).reshape(3, 1, 1) * F(level)
