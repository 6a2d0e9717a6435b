"""Relight an image in linear light, in one pass. What is smooth comes from a grid, and edges from the scene."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Floats, Indices, Offsets, fma, kernel, read_only
from weathersyn.effects.kernels.noise import fill_normal, random_bits

F = np.float32
_TILE = 128
"""The width of the strips, in pixels, whose values fit the first-level cache."""
_WHITE_BALANCE = (2.0, 1.0, 1.7)
"""A sensor sees less red and blue than green, so their noise is amplified by this much."""
SKY_M = 3000
_ROOF_SNOW = 0.005
"""Its thickness in long sides."""

# Where each field starts among the planes. The steps run in this order.
_GREY, _PIVOT, _BOOST, _GAIN, _SKY_SHARE, _SKY, _WET, _MIRROR = 0, 1, 2, 3, 6, 7, 10, 11
_SNOW, _ROOFS, _SHADE, _EXTINCTION, _AIR_LEVEL, _GLOW, _PLANES = 14, 15, 16, 17, 18, 19, 22

_NO_BYTES: Bytes = np.zeros((1, 1), np.uint8)
_NO_SCENE = np.zeros((1, 1), F), _NO_BYTES, _NO_BYTES

Field = NDArray[np.floating] | float
"""A number, a plane of the grid, or three planes or three numbers (3 x 1 x 1) for red, green and blue."""


@dataclass
class Lighting:
    """What happens to the light of each pixel, in this order. A step whose first field is None is left out."""

    saturation: float = 1
    withering: float = 0
    """How far green turns to brown."""
    grey: Field = 0
    """How far blue turns to grey."""
    boost: Field | None = None
    pivot: Field = 0
    """Light is multiplied by 1 + `boost` times its excess over this."""
    gain: Field = 1
    sky: Field | None = None
    sky_share: Field = 0
    """The sky loses this share of its own light, and gains `sky`."""
    wet: Field | None = None
    mirror: Field = 0
    """The ground loses `wet` of its own light, and gains this."""
    snow: Field | None = None
    """It lies on the ground where this is over 0, give or take the texture."""
    roofs: Field = 0
    shade: Field = 1
    snow_colour: tuple[float, ...] = (1, 1, 1)
    extinction: Field | None = None
    """Per metre, in green."""
    by_colour: tuple[float, float] = (1, 1)
    """That of red and of blue, over that of green."""
    setback_m: float = 0
    toe: float = 0
    """How far the veil is recorded as its square."""
    air: tuple[float, ...] = (1, 1, 1)
    air_level: Field = 1
    glow: Field = 0
    noise: tuple[float, float, int] = (0, 0, 0)
    """The variance per unit of light, the variance in the dark, and a seed."""
    texture: Bytes = field(default_factory=lambda: _NO_BYTES)
    """The ground's relief at each pixel, which `wet` and `snow` need."""


def relight(image: Bytes, lighting: Lighting, scene: tuple[Floats, Bytes, Bytes] = _NO_SCENE) -> Bytes:
    """`scene` is one over each pixel's distance, and its shares of sky and of ground."""
    (height, width), it = image.shape[:2], lighting
    fields = {
        _GREY: it.grey,
        _PIVOT: it.pivot,
        _BOOST: it.boost,
        _GAIN: it.gain,
        _SKY_SHARE: it.sky_share,
        _SKY: it.sky,
        _WET: it.wet,
        _MIRROR: it.mirror,
        _SNOW: it.snow,
        _ROOFS: it.roofs,
        _SHADE: it.shade,
        _EXTINCTION: it.extinction,
        _AIR_LEVEL: it.air_level,
        _GLOW: it.glow,
    }
    scratch = np.zeros(4 * _PLANES * _TILE + 16, F)
    aligned = scratch[-scratch.ctypes.data % 64 // 4 :][
        : 4 * _PLANES * _TILE
    ]  # so that no vector spans two cache lines
    varying, places = list[Floats](), list[int]()
    for (start, given), end in zip(fields.items(), [*list(fields)[1:], _PLANES], strict=True):
        values = np.asarray(0 if given is None else given, F)
        if values.ndim and values.shape[-2:] != (1, 1):
            varying += list(values) if values.ndim == 3 else [values] * (end - start)
            places += range(start, end)
        else:
            aligned.reshape(4, _PLANES, _TILE)[:2, start:end] = values.reshape(-1, 1)
    planes = np.array(varying, F) if varying else np.zeros((0, 1, 1), F)
    is_recoloured = it.saturation != 1 or bool(it.withering) or bool(np.any(it.grey))
    out = np.empty(image.shape, np.uint8)
    _relight(
        read_only(image).reshape(height, -1),
        (*scene, it.texture),
        planes,
        np.array(places, np.int64),
        _between(height, planes.shape[1]),
        _between(width, planes.shape[2]),
        (is_recoloured, *(step is not None for step in (it.boost, it.sky, it.wet, it.snow, it.extinction))),
        (F(it.saturation), F(it.withering)),
        tuple(map(F, it.snow_colour)),
        tuple(map(F, (*it.air, *it.by_colour, it.setback_m, it.toe))),
        (F(it.noise[0]), F(it.noise[1]), it.noise[2]),
        aligned.reshape(4, -1),
        np.zeros(3 * _TILE, np.uint8),
        out.reshape(height, -1),
    )
    return out


@lru_cache(16)
def _between(pixels: int, cells: int) -> tuple[Indices, Indices, Floats]:
    """For each pixel, the cells before and after it, and how far it lies towards the second."""
    places = ((np.arange(pixels) + 0.5) * (cells / pixels) - 0.5).clip(0, cells - 1)
    before = places.astype(np.uint32)
    return before, np.minimum(before + 1, cells - 1).astype(np.uint32), (places - before).astype(F)


@inlined
def to_light(level: np.uint8) -> np.float32:
    """sRGB's curve as a polynomial, within 0.15 of a grey level."""
    c = F(level) * F(1 / 255)
    curve = fma(fma(fma(fma(c, -0.108902, 0.510235), c, 0.570641), c, 0.0262842), c, 0.00115437)
    return curve if c > F(0.04045) else c * F(1 / 12.92)


@inlined
def to_level(light: np.float32) -> np.uint8:
    """The inverse, within 0.25 of a grey level, so that untouched light comes back as the same level."""
    clipped = _unit(light)
    s = np.sqrt(clipped)
    curve = fma(fma(fma(fma(fma(s, 98.0451, -318.7698), s, 420.2374), s, -313.2891), s, 378.5869), s, 0.5 - 9.7209)
    return np.uint8(np.int32(curve if clipped > F(0.0031308) else fma(clipped, 12.92 * 255, 0.5)))


@inlined
def _positive(value: np.float32) -> np.float32:
    return value if value > F(0) else F(0)


@inlined
def _unit(value: np.float32) -> np.float32:
    above = _positive(value)
    return above if above < F(1) else F(1)


@inlined
def _mix(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return fma(second - first, share, first)


@inlined
def _transmission(thickness: np.float32) -> np.float32:
    """exp(-thickness) to within 0.0001, as the 32nd power of a short series."""
    part = thickness * F(1 / 32)
    part = part if part < F(1) else F(1)
    left = fma(fma(part, 0.48, -1), part, 1)
    left *= left
    left *= left
    left *= left
    left *= left
    return left * left


Rows = tuple[Floats, Floats, np.float32]
"""The fields along the grid's rows above and below a row of pixels, and how far it lies towards the second."""


@inlined
def _field(rows: Rows, plane: int, x: int) -> np.float32:
    return _mix(rows[0][plane * _TILE + x], rows[1][plane * _TILE + x], rows[2])


@inlined
def _stretch(plane: Floats, before: Indices, after: Indices, weights: Floats, out: Floats) -> None:
    for x in range(len(weights)):
        out[x] = _mix(plane[before[x]], plane[after[x]], weights[x])


@inlined
def _recolour(light: Floats, rows: Rows, saturation: np.float32, withering: np.float32) -> None:
    for x in range(_TILE):
        red, green, blue = light[x], light[_TILE + x], light[2 * _TILE + x]
        leafy = withering * _positive(green - (red if red > blue else blue) * F(0.9))
        red, green = red - leafy * F(0.2), green - leafy
        blue += withering * _unit(leafy * F(60)) * _positive(green * F(0.7) - blue)
        grey, paled = fma(red, 0.2126, fma(green, 0.7152, blue * F(0.0722))), _field(rows, _GREY, x)
        paled *= _unit((blue - red) * F(16)) * _unit(fma(green, 9, -0.3))
        light[x] = _mix(_mix(grey, red, saturation), blue, paled)
        light[_TILE + x] = _mix(_mix(grey, green, saturation), blue, paled)
        light[2 * _TILE + x] = _mix(_mix(grey, blue, saturation), blue, paled)


@inlined
def _boost(light: Floats, rows: Rows) -> None:
    for x in range(_TILE):
        brightness = (light[x] + light[_TILE + x]) * F(0.5)
        factor = fma(_positive(brightness - _field(rows, _PIVOT, x)), _field(rows, _BOOST, x), 1)
        for channel in range(3):
            light[channel * _TILE + x] *= factor


@inlined
def _replace(light: Floats, rows: Rows, lost: int, gained: int, shares: Floats, ripples: Floats) -> None:
    """In each pixel's share of the sky or the ground, take away one field's share of the light and add three others."""
    for x in range(_TILE):
        kept, added = F(1) - shares[x] * _field(rows, lost, x), shares[x] * ripples[x]
        for channel in range(3):
            place = channel * _TILE + x
            light[place] = fma(light[place], kept, added * _field(rows, gained + channel, x))


@inlined
def _load(values: Bytes, scale: float, offset: float, out: Floats) -> None:
    for x in range(len(values)):
        out[x] = fma(F(values[x]), scale, offset)


@inlined
def _find_roofs(inverse_depth: Floats, above: Floats, sky: Bytes, sky_above: Bytes, out: Floats) -> None:
    """The top of a thing is where the pixels a little higher are sky, or much farther."""
    for x in range(len(sky)):
        under_sky = (F(sky_above[x]) - F(sky[x])) * F(1 / 120) - F(1)
        out[x] = _unit(_positive(under_sky) + _positive(F(5) - F(6.5) * above[x] / inverse_depth[x]))


@inlined
def _lay_snow(
    light: Floats,
    rows: Rows,
    ground: Floats,
    relief: Floats,
    lower: Floats,
    roofs: Floats,
    colour: tuple[np.float32, ...],
) -> None:
    for x in range(_TILE):
        depth, edge = _field(rows, _SNOW, x) + relief[x], fma(ground[x], 1.6, -1) + F(0.5) * relief[x]
        cover = _unit(fma(depth if depth < edge else edge, 9, 0.5))
        # Slopes that face the sky are brighter, and thin snow is grey slush.
        level = _field(rows, _SHADE, x) * fma(_unit(depth * F(2.2)), 0.6, 0.4)
        slope = (lower[x] - relief[x]) * fma(_unit(depth), -2.4, 3.2)  # deep snow has smoothed the ground over
        level *= fma(_unit(slope + fma(relief[x], 0.2, 0.66)), 0.55, 0.62)
        roof = roofs[x] * _field(rows, _ROOFS, x)
        for channel in range(3):
            place = channel * _TILE + x
            light[place] = _mix(_mix(light[place], colour[channel] * level, cover), colour[channel], roof)


@inlined
def _veil(
    light: Floats, rows: Rows, inverse_depth: Floats, sky: Floats, air: tuple[np.float32, ...], work: Floats
) -> None:
    """Koschmieder's law. A pixel that is partly sky is veiled as its two parts would be."""
    red, green, blue, of_red, of_blue, setback_m, toe = air
    distances, veil = work[:_TILE], work[_TILE : 2 * _TILE]
    for x in range(len(inverse_depth)):
        distances[x] = F(1) / inverse_depth[x] + setback_m
    for channel, (colour, ratio) in enumerate(((red, of_red), (green, F(1)), (blue, of_blue))):
        if channel == 0 or of_red != of_blue:
            for x in range(_TILE):
                extinction = _field(rows, _EXTINCTION, x) * ratio
                share = F(1) - _mix(
                    _transmission(extinction * distances[x]), _transmission(extinction * F(SKY_M)), sky[x]
                )
                veil[x] = share * _mix(F(1), share, toe)
        values = light[channel * _TILE :]
        for x in range(_TILE):
            values[x] = _mix(values[x], colour * _field(rows, _AIR_LEVEL, x), veil[x])


@inlined
def _add_noise(light: Floats, shot: np.float32, read: np.float32, noise: Floats) -> None:
    for channel in range(3):
        balance, values, draws = F(_WHITE_BALANCE[channel]), light[channel * _TILE :], noise[channel * _TILE :]
        for x in range(_TILE):
            values[x] = fma(draws[x], np.sqrt(fma(abs(values[x]), balance * shot, balance * balance * read)), values[x])


@kernel
def _relight(
    image: Bytes,
    scene: tuple[Floats, Bytes, Bytes, Bytes],
    planes: Floats,
    places: Offsets,
    grid_rows: tuple[Indices, Indices, Floats],
    grid_columns: tuple[Indices, Indices, Floats],
    steps: tuple[bool, ...],
    colours: tuple[np.float32, np.float32],
    snow: tuple[np.float32, ...],
    air: tuple[np.float32, ...],
    sensor: tuple[np.float32, np.float32, int],
    scratch: Floats,
    levels: Bytes,
    out: Bytes,
) -> None:
    """A strip at a time, with its channels apart, in short loops: one long loop waits on its own results."""
    (inverse_depth, sky, ground, texture), (shot, read, seed) = scene, sensor
    is_recoloured, is_boosted, has_new_sky, is_wet, has_snow, is_veiled = steps
    light, work, width = scratch[2, : 3 * _TILE], scratch[2, 3 * _TILE : 6 * _TILE], len(grid_columns[0])
    skies, grounds, ones, relief = (
        scratch[3, :_TILE],
        scratch[3, _TILE:],
        scratch[3, 2 * _TILE :],
        scratch[3, 3 * _TILE :],
    )
    lower, roofs = scratch[3, 4 * _TILE :], scratch[3, 5 * _TILE :]
    ones[:_TILE], thickness = 1, int(_ROOF_SNOW * max(width, len(image)) + 0.5)
    for left in range(0, width, _TILE):
        right, ready = min(left + _TILE, width), 0
        before, after, weights = grid_columns[0][left:right], grid_columns[1][left:right], grid_columns[2][left:right]
        for y in range(len(image)):
            top, bottom = int(grid_rows[0][y]), int(grid_rows[1][y])
            for row in range(max(ready, top), bottom + 1):
                for plane in range(len(planes)):
                    _stretch(planes[plane, row], before, after, weights, scratch[row & 1, places[plane] * _TILE :])
            ready = bottom + 1
            rows = scratch[top & 1], scratch[bottom & 1], grid_rows[2][y]
            source, target = image[y, 3 * left : 3 * right], out[y, 3 * left : 3 * right]
            for x in range(right - left):
                for channel in range(3):
                    levels[channel * _TILE + x] = source[3 * x + channel]
            for x in range(3 * _TILE):
                light[x] = to_light(levels[x])
            if is_recoloured:
                _recolour(light, rows, colours[0], colours[1])
            if is_boosted:
                _boost(light, rows)
            for x in range(3 * _TILE):
                light[x] *= _field(rows, _GAIN, x)
            if has_new_sky or is_veiled:
                _load(sky[y, left:right], 1 / 255, 0, skies)
            if has_new_sky:
                _replace(light, rows, _SKY_SHARE, _SKY, skies, ones)
            if is_wet or has_snow:
                _load(ground[y, left:right], 1 / 255, 0, grounds)
            if is_wet:
                _load(texture[y, left:right], 1.2 / 255, 0.4, relief)
                _replace(light, rows, _WET, _MIRROR, grounds, relief)
            if has_snow:
                higher = max(y - thickness, 0)
                _load(texture[y, left:right], 1 / 255, -0.5, relief)
                _load(texture[min(y + thickness // 2 + 1, len(image) - 1), left:right], 1 / 255, -0.5, lower)
                here, there = inverse_depth[y, left:right], inverse_depth[higher, left:right]
                _find_roofs(here, there, sky[y, left:right], sky[higher, left:right], roofs)
                _lay_snow(light, rows, grounds, relief, lower, roofs, snow)
            if is_veiled:
                _veil(light, rows, inverse_depth[y, left:right], skies, air, work)
            for x in range(3 * _TILE):
                light[x] += _field(rows, _GLOW, x)
            if shot:
                fill_normal(work, random_bits(seed, y * width + left))
                _add_noise(light, shot, read, work)
            for x in range(3 * _TILE):
                levels[x] = to_level(light[x])
            for x in range(right - left):
                for channel in range(3):
                    target[3 * x + channel] = levels[channel * _TILE + x]
