"""Water and snow on the ground."""

from functools import cache

import numpy as np

from weathersyn.depth.planes import Matte, Plane, smoothstep
from weathersyn.effects.kernels.resample import fit
from weathersyn.effects.kernels.terrain import fill_relief
from weathersyn.effects.physical.stage import Stage

F = np.float32
_TEXTURE_SIDE = 640
_TILE = 256
_FLATNESS = 2.2
"""A bump is this many times as wide as high."""
_SIZES = 0.015, 0.04, 0.1, 0.25
"""The drops below the horizon for which a texture is kept. Rows between two get a mixture."""


def wet(stage: Stage, wetness: float, light: Plane, sky: Plane) -> None:
    """Water darkens the ground, and mirrors what stands on it: smeared downward, and most at a grazing angle."""
    grid, lighting, ground = stage.grid, stage.lighting, stage.ground()
    rows = np.arange(len(grid.y), dtype=np.int32)[:, None]
    # Each cell mirrors what stands at the upper end of its own stretch of ground.
    feet = np.maximum.accumulate(np.where(ground < 0.5, rows, 0), axis=0)
    places = np.maximum(2 * feet + 1 - rows, 0) * len(grid.x) + np.arange(len(grid.x), dtype=np.int32)
    seen = light + stage.sky * (sky - light)
    mirrored = [grid.blurred(plane.take(np.minimum(places, plane.size - 1)), 0.02, 0.025) for plane in seen]
    film = F(wetness) * (F(0.75) + F(0.25) * stage.patches(0.2, 0.04))
    grazing = F(0.6) / (1 + np.maximum(stage.below, 0) * F(14 / stage.focal))
    lighting.wet, lighting.mirror = F(0.65) * film, np.array(mirrored) * (film * grazing)
    lighting.texture = _relief(stage)


def settle(stage: Stage, cover: float, white: Plane, light: Plane) -> None:
    """Snow lies on `cover` of the ground: first on grass and along the edges, and last in the wheel tracks.

    The ground that it leaves bare is wet.
    """
    wet(stage, min(20 * cover, 0.7), light, white)
    grid, lighting, ground = stage.grid, stage.lighting, stage.ground()
    drop = np.maximum(stage.below, F(0.01))
    bend, lane = stage.rng.uniform(-1, 1, 2).astype(F)
    sideways_m = (grid.x - F(stage.vanishing_x)) * (F(stage.camera_height_m) / drop) + F(0.4) * lane
    sideways_m = np.abs(sideways_m + F(0.012) * bend / drop)
    ruts = smoothstep(1 - np.abs(sideways_m - F(0.8)) / F(0.55)) * F(stage.certainty)
    # The edges of the street itself. Snow that gathered around labelled objects would give their boxes away.
    street = np.maximum(stage.on_grid(stage.scene.layout.ground), grid.y[:, None] > stage.bonnet - F(0.01))
    verge = (1 - grid.blurred(street, 0.12, 0.06)) * smoothstep(sideways_m / 3)
    grass = smoothstep((light[1] - light[2]) / (light[1] + F(0.02)) * 3 - F(0.5))
    order = smoothstep(sideways_m / 9) * F(stage.certainty) + F(1.2) * verge + F(0.7) * grid.blurred(grass, 0.02)
    order += F(0.2) * stage.patches(0.2, 0.06) - F(0.3) * ruts
    on_ground = np.sort(order[::2, ::2][ground[::2, ::2] > 0.5])
    level = on_ground[int((1 - cover) * (len(on_ground) - 1))] if len(on_ground) else F(0)
    lighting.snow = F(2.2) * (order - level) + F(smoothstep(10 * cover - 9) * 0.8 - smoothstep(1 - 20 * cover))
    shelter = grid.blurred(np.roll(ground, 1, axis=0), 0.02)
    # What is left beside a cleared road is dirty, and lies in the street's own shade. Fresh, deep snow is white.
    shade = np.minimum(F(2.2) * np.sqrt(grid.blurred(light[1], 0.06)), F(1.1))
    worn = (F(0.2) + F(0.8) * shade) * (F(0.85) + F(0.35) * stage.patches(0.03, 0.015))
    lighting.shade = (F(0.65) + F(0.35) * shelter) * (1 - F(0.2) * ruts) * (worn + smoothstep(1.5 * cover) * (1 - worn))
    lighting.snow_colour = tuple(white.ravel())
    roofs = smoothstep(F(3 * cover) + stage.patches(0.1) - F(0.6)) * F(stage.certainty)
    roofs[grid.y[:, None] > stage.bonnet - F(0.02)] = 0
    for one in stage.scene.layout.objects:  # the layer would be a white cap on a person, and hide a small car
        x0, y0, x1, y1, kind, _ = one.label
        if kind.shape != "vehicle" or y1 - y0 < 0.05:
            roofs[grid.row(y0 - 0.01) : grid.row(y1) + 1, grid.column(x0 - 0.01) : grid.column(x1) + 1] = 0
    lighting.roofs = roofs


def _relief(stage: Stage) -> Matte:
    """Bumps that shrink towards the horizon."""
    grid, tiles = stage.grid, _bumps()
    rows, columns = (max(round(side * _TEXTURE_SIDE), 1) for side in (grid.height, grid.width))
    below = np.maximum((np.arange(rows) + 0.5) / _TEXTURE_SIDE - stage.horizon, 0)
    scales = np.interp(below * stage.certainty + 0.1 * (1 - stage.certainty), _SIZES, range(len(_SIZES)))
    relief, (top, left) = np.empty((rows, columns), np.uint8), stage.rng.integers(_TILE, size=2).tolist()
    fill_relief(tiles, scales.astype(F), top, left, relief)
    return fit(relief, stage.image.shape[:2])


@cache
def _bumps() -> Matte:
    """Noise that repeats, with bumps of every size up to a largest, once for each of `_SIZES`."""
    frequencies = np.fft.fftfreq(_TILE)
    radii = np.hypot(frequencies, frequencies[:, None] / _FLATNESS)
    spectrum = np.fft.fft2(np.random.default_rng(0).standard_normal((_TILE, _TILE)))
    noise = np.fft.ifft2([spectrum * (radii + 0.002 / size) ** -1.75 for size in _SIZES]).real
    noise -= noise.mean(axis=(1, 2), keepdims=True)
    levels = (128 + noise * (42 / noise.std(axis=(1, 2), keepdims=True))).clip(0, 255).round().astype(np.uint8)
    return np.tile(levels, 2 + _TEXTURE_SIDE // _TILE)
