"""Relight an image in linear light, in one pass. What is smooth comes from a grid, and edges from the scene."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import RAMP, Bytes, Floats, Indices, Offsets, fma, kernel, ramp, read_only
from weathersyn.effects.kernels.noise import fill_normal, random_bits

F = np.float32
_TILE = 256
"""The width of the strips, in pixels, whose values fit the first-level cache."""
_PADDED = _TILE + RAMP
_WHITE_BALANCE = (2.0, 1.0, 1.7)
"""A sensor sees less red and blue than green, so their noise is amplified by this much."""
SKY_M = 3000
_ROOF_SNOW = 0.005
"""Its thickness in long sides."""

# Where each field starts among the planes, and after those, what is worked out for each pixel.
_GREY, _PIVOT, _BOOST, _GAIN, _LEVEL, _ROOFS, _EXTINCTION, _AIR_LEVEL, _GLOW = 0, 1, 2, 3, 6, 7, 8, 9, 10
_SKY_SHARE, _SKY, _WET, _MIRROR, _SNOW, _SHADE = 13, 14, 17, 18, 21, 22
_LIGHT, _IS_SKY, _IS_GROUND, _DISTANCE, _RELIEF, _SPARE, _PLANES = 23, 26, 27, 28, 29, 30, 33

_NO_BYTES: Bytes = np.zeros((1, 1), np.uint8)
_NO_SCENE = np.zeros((1, 1), F), _NO_BYTES, _NO_BYTES

Between = tuple[Indices, Indices, Floats, Indices]
"""For each pixel: the cells before and after it, how far it lies towards the second, and where that pair ends."""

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
    level: Field = 1
    """A second gain, the same for red, green and blue."""
    sky: Field | None = None
    sky_share: Field = 0
    """The sky loses this share of its own light, and gains `sky`."""
    wet: Field | None = None
    mirror: Field = 0
    """The ground loses `wet` of its own light, and gains this."""
    snow: Field | None = None
    """It lies on the ground where this is over 0, give or take the texture. It needs `wet` and `extinction`."""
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
        _LEVEL: it.level,
        _ROOFS: it.roofs,
        _EXTINCTION: it.extinction,
        _AIR_LEVEL: it.air_level,
        _GLOW: it.glow,
        _SKY_SHARE: it.sky_share,
        _SKY: it.sky,
        _WET: it.wet,
        _MIRROR: it.mirror,
        _SNOW: it.snow,
        _SHADE: it.shade,
    }
    memory = np.zeros(3 * _PLANES * _TILE + 16, F)
    scratch = memory[-memory.ctypes.data % 64 // 4 :][: 3 * _PLANES * _TILE]  # so that no vector spans two cache lines
    varying, places = list[Floats](), list[int]()
    for (start, given), end in zip(fields.items(), [*list(fields)[1:], _LIGHT], strict=True):
        values = np.asarray(0 if given is None else given, F)
        if values.ndim and values.shape[-2:] != (1, 1):
            varying += list(values) if values.ndim == 3 else [values] * (end - start)
            places += range(start, end)
        else:
            scratch.reshape(3, _PLANES, _TILE)[2, start:end] = values.reshape(-1, 1)
    planes = np.array(varying, F) if varying else np.zeros((0, 1, 1), F)
    is_recoloured = it.saturation != 1 or bool(it.withering) or bool(np.any(it.grey))
    has_glow = bool(np.any(it.glow))
    out = np.empty(image.shape, np.uint8)
    _relight(
        read_only(image).reshape(height, -1),
        (*scene, it.texture),
        planes,
        np.array(places, np.int64),
        np.zeros(len(places), np.int64),
        _between(height, planes.shape[1]),
        _between(width, planes.shape[2]),
        (is_recoloured, *(step is not None for step in (it.boost, it.sky, it.wet, it.snow, it.extinction)), has_glow),
        (F(it.saturation), F(it.withering)),
        tuple(map(F, it.snow_colour)),
        tuple(map(F, (*it.air, *it.by_colour, it.setback_m, it.toe))),
        (F(it.noise[0]), F(it.noise[1]), it.noise[2]),
        scratch.reshape(3, -1),
        np.zeros(3 * _TILE, np.uint8),
        out.reshape(height, -1),
    )
    return out


@lru_cache(16)
def _between(pixels: int, cells: int) -> Between:
    places = (np.arange(pixels) + 0.5) * (cells / pixels) - 0.5
    cell = np.floor(places)
    before, after = (index.clip(0, cells - 1).astype(np.uint32) for index in (cell, cell + 1))
    return before, after, (places - cell).astype(F), np.searchsorted(cell, cell, "right").astype(np.uint32)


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


# The steps work on one array, at constant places in it. Between separate arrays, every short loop would first have to
# check that they do not overlap.


@inlined
def _at(work: Floats, plane: int, x: int) -> np.float32:
    return work[plane * _TILE + x]  # type: ignore[no-any-return]


@inlined
def _put(work: Floats, plane: int, x: int, value: np.float32) -> None:
    work[plane * _TILE + x] = value


@inlined
def _load(work: Floats, plane: int, values: Bytes | Floats, scale: float, offset: float) -> None:
    for x in range(len(values)):
        _put(work, plane, x, fma(F(values[x]), scale, offset))


@inlined
def _extremes(values: Bytes) -> tuple[int, int]:
    least, most = np.uint8(255), np.uint8(0)
    for x in range(len(values)):
        least, most = min(least, values[x]), max(most, values[x])
    return int(least), int(most)


@inlined
def _recolour(work: Floats, saturation: np.float32, withering: np.float32) -> None:
    for x in range(_TILE if withering else 0):
        red, green, blue = _at(work, _LIGHT, x), _at(work, _LIGHT + 1, x), _at(work, _LIGHT + 2, x)
        # Leaves are a yellowish green. Cars, signs and signals are mostly a bluish one.
        leafy = withering * _positive(green - red * F(0.9)) * _unit(fma(red - blue, 50, 0.5))
        _put(work, _LIGHT, x, red - leafy * F(0.2))
        _put(work, _LIGHT + 1, x, green - leafy)
        _put(work, _LIGHT + 2, x, blue + withering * _unit(leafy * F(60)) * _positive((green - leafy) * F(0.7) - blue))
    for x in range(_TILE):
        red, green, blue = _at(work, _LIGHT, x), _at(work, _LIGHT + 1, x), _at(work, _LIGHT + 2, x)
        grey = fma(red, 0.2126, fma(green, 0.7152, blue * F(0.0722)))
        paled = _at(work, _GREY, x) * _unit((blue - red) * F(16)) * _unit(fma(green, 9, -0.3))
        _put(work, _LIGHT, x, _mix(_mix(grey, red, saturation), blue, paled))
        _put(work, _LIGHT + 1, x, _mix(_mix(grey, green, saturation), blue, paled))
        _put(work, _LIGHT + 2, x, _mix(_mix(grey, blue, saturation), blue, paled))


@inlined
def _boost(work: Floats) -> None:
    for x in range(_TILE):
        brightness = (_at(work, _LIGHT, x) + _at(work, _LIGHT + 1, x)) * F(0.5)
        factor = fma(_positive(brightness - _at(work, _PIVOT, x)), _at(work, _BOOST, x), 1)
        for plane in range(_LIGHT, _LIGHT + 3):
            _put(work, plane, x, _at(work, plane, x) * factor)


@inlined
def _replace(work: Floats, shares: int, lost: int, gained: int, ripple: np.float32) -> None:
    """In each pixel's share of the sky or the ground, take away one field's share of the light and add three others."""
    for x in range(_TILE):
        kept = F(1) - _at(work, shares, x) * _at(work, lost, x)
        added = _at(work, shares, x) * fma(fma(_at(work, _RELIEF, x), -0.75, _at(work, _SPARE, x)), ripple, 1)
        for channel in range(3):
            _put(
                work,
                _LIGHT + channel,
                x,
                fma(_at(work, _LIGHT + channel, x), kept, added * _at(work, gained + channel, x)),
            )


@inlined
def _lay_snow(work: Floats, colour: tuple[np.float32, ...]) -> None:
    for x in range(_TILE):
        relief = _at(work, _RELIEF, x)
        depth, edge = _at(work, _SNOW, x) + relief, fma(_at(work, _IS_GROUND, x), 1.6, -1) + F(0.5) * relief
        cover = _unit(fma(depth if depth < edge else edge, 9, 0.5))
        # Thin snow is grey slush. Slopes that face the sky are brighter, until deep snow has smoothed them over.
        level = _at(work, _SHADE, x) * fma(_unit(depth * F(2.2)), 0.6, 0.4)
        slope = (_at(work, _SPARE, x) - relief) * fma(_unit(depth), -2.4, 3.2)
        level *= fma(_unit(slope + fma(relief, 0.2, 0.66)), 0.55, 0.62)
        for channel in range(3):
            _put(work, _LIGHT + channel, x, _mix(_at(work, _LIGHT + channel, x), colour[channel] * level, cover))


@inlined
def _cover_roofs(work: Floats, above: Floats, sky_above: Bytes, colour: tuple[np.float32, ...]) -> None:
    """The top of a thing is where the pixels a little higher are sky, or much farther."""
    _load(work, _SPARE, sky_above, 1 / 255, 0)
    _load(work, _SPARE + 1, above, 1, 0)
    for x in range(_TILE):
        under_sky = _positive(fma(_at(work, _SPARE, x) - _at(work, _IS_SKY, x), 2.1, -1))
        before_far = _positive(F(5) - F(6.5) * _at(work, _SPARE + 1, x) * _at(work, _DISTANCE, x))
        roof = _unit(under_sky + before_far) * _at(work, _ROOFS, x)
        for channel in range(3):
            _put(work, _LIGHT + channel, x, _mix(_at(work, _LIGHT + channel, x), colour[channel], roof))


@inlined
def _find_veil(work: Floats, ratio: np.float32, setback_m: np.float32, toe: np.float32, has_sky: bool) -> None:
    """Koschmieder's law. A pixel that is partly sky is veiled as its two parts would be."""
    for x in range(_TILE):
        _put(work, _SPARE, x, _transmission(_at(work, _EXTINCTION, x) * ratio * (_at(work, _DISTANCE, x) + setback_m)))
    for x in range(_TILE if has_sky else 0):
        of_sky = _transmission(_at(work, _EXTINCTION, x) * ratio * F(SKY_M))
        _put(work, _SPARE, x, _mix(_at(work, _SPARE, x), of_sky, _at(work, _IS_SKY, x)))
    for x in range(_TILE):
        veil = F(1) - _at(work, _SPARE, x)
        _put(work, _SPARE, x, veil * _mix(F(1), veil, toe))


@inlined
def _veil(work: Floats, air: tuple[np.float32, ...], has_sky: bool) -> None:
    red, green, blue, of_red, of_blue, setback_m, toe = air
    _find_veil(work, of_red, setback_m, toe, has_sky)
    _blend_air(work, _LIGHT, red)
    if of_red != 1:
        _find_veil(work, F(1), setback_m, toe, has_sky)
    _blend_air(work, _LIGHT + 1, green)
    if of_blue != 1:
        _find_veil(work, of_blue, setback_m, toe, has_sky)
    _blend_air(work, _LIGHT + 2, blue)


@inlined
def _blend_air(work: Floats, plane: int, colour: np.float32) -> None:
    for x in range(_TILE):
        _put(work, plane, x, _mix(_at(work, plane, x), colour * _at(work, _AIR_LEVEL, x), _at(work, _SPARE, x)))


@inlined
def _add_noise(work: Floats, shot: np.float32, read: np.float32) -> None:
    for channel in range(3):
        balance = F(_WHITE_BALANCE[channel])
        for x in range(_TILE):
            light = _at(work, _LIGHT + channel, x)
            spread = np.sqrt(fma(abs(light), balance * shot, balance * balance * read))
            _put(work, _LIGHT + channel, x, fma(_at(work, _SPARE + channel, x), spread, light))


@inlined
def _stretch(line: Floats, columns: Between, left: int, right: int, step: np.float32, out: Floats) -> None:
    """A vector at a time from each cell's first pixel. The next cell overwrites what that has written too much."""
    before, after, weights, ends = columns
    x = np.uint32(left)
    while x < right:
        rise = line[after[x]] - line[before[x]]
        ramp(out, x - left, fma(rise, weights[x], line[before[x]]), rise * step)
        x = min(ends[x], np.uint32(x + RAMP))


@inlined
def _read_field(upper: Floats, lower: Floats, down: np.float32, out: Floats) -> None:
    for x in range(_TILE):
        out[x] = _mix(upper[x], lower[x], down)


@kernel
def _relight(
    image: Bytes,
    scene: tuple[Floats, Bytes, Bytes, Bytes],
    planes: Floats,
    places: Offsets,
    ready: Offsets,
    grid_rows: Between,
    grid_columns: Between,
    steps: tuple[bool, ...],
    colours: tuple[np.float32, np.float32],
    snow: tuple[np.float32, ...],
    air: tuple[np.float32, ...],
    sensor: tuple[np.float32, np.float32, int],
    scratch: Floats,
    levels: Bytes,
    out: Bytes,
) -> None:
    """A strip at a time, with its channels apart, in short loops: one long loop waits on its own results.

    The steps and fields for the sky and for the ground are passed over in rows that have none.
    """
    (inverse_depth, sky, ground, texture), (shot, read, seed) = scene, sensor
    is_recoloured, is_boosted, has_new_sky, is_wet, has_snow, is_veiled, has_glow = steps
    work, width = scratch[2], len(grid_columns[0])
    step, thickness = F(planes.shape[2] / width), int(_ROOF_SNOW * max(width, len(image)) + 0.5)
    for left in range(0, width, _TILE):
        right = min(left + _TILE, width)
        ready[:] = 0
        for y in range(len(image)):
            top, bottom, down = int(grid_rows[0][y]), int(grid_rows[1][y]), grid_rows[2][y]
            least_sky, most_sky = _extremes(sky[y, left:right]) if has_new_sky or is_veiled else (0, 0)
            least_ground, most_ground = _extremes(ground[y, left:right]) if is_wet else (0, 0)
            has_sky, has_ground, has_things = most_sky > 0, most_ground > 0, max(least_sky, least_ground) < 255
            for number, place in enumerate(places):
                if place < _SKY_SHARE or (has_sky if place < _WET else has_ground):
                    start = number * _PADDED
                    for row in range(max(ready[number], top), bottom + 1):
                        _stretch(planes[number, row], grid_columns, left, right, step, scratch[row & 1, start:])
                    ready[number] = bottom + 1
                    _read_field(scratch[top & 1, start:], scratch[bottom & 1, start:], down, work[place * _TILE :])

            source, target = image[y, 3 * left : 3 * right], out[y, 3 * left : 3 * right]
            for x in range(right - left):
                for channel in range(3):
                    levels[channel * _TILE + x] = source[3 * x + channel]
            for x in range(3 * _TILE):
                _put(work, _LIGHT, x, to_light(levels[x]))
            if is_recoloured:
                _recolour(work, colours[0], colours[1])
            if is_boosted:
                _boost(work)
            for x in range(_TILE):
                for channel in range(3):
                    gain = _at(work, _GAIN + channel, x) * _at(work, _LEVEL, x)
                    _put(work, _LIGHT + channel, x, _at(work, _LIGHT + channel, x) * gain)
            if has_sky or has_snow:
                _load(work, _IS_SKY, sky[y, left:right], 1 / 255, 0)
            if has_sky and has_new_sky:
                _replace(work, _IS_SKY, _SKY_SHARE, _SKY, F(0))
            if has_ground:
                _load(work, _IS_GROUND, ground[y, left:right], 1 / 255, 0)
                _load(work, _RELIEF, texture[y, left:right], 1 / 255, -0.5)
                _load(work, _SPARE, texture[min(y + thickness // 2 + 1, len(image) - 1), left:right], 1 / 255, -0.5)
                _replace(work, _IS_GROUND, _WET, _MIRROR, F(1.6))  # by the slope, which gives fine, level ripples
            if has_ground and has_snow:
                _lay_snow(work, snow)
            if is_veiled:
                nearness = inverse_depth[y, left:right]
                for x in range(len(nearness)):
                    _put(work, _DISTANCE, x, F(1) / nearness[x])
                if has_snow and has_things:
                    higher = max(y - thickness, 0)
                    _cover_roofs(work, inverse_depth[higher, left:right], sky[higher, left:right], snow)
                _veil(work, air, has_sky)
            for x in range(3 * _TILE if has_glow else 0):
                _put(work, _LIGHT, x, _at(work, _LIGHT, x) + _at(work, _GLOW, x))
            if shot:
                fill_normal(work[_SPARE * _TILE : (_SPARE + 3) * _TILE], random_bits(seed, y * width + left))
                _add_noise(work, shot, read)
            for x in range(3 * _TILE):
                levels[x] = to_level(_at(work, _LIGHT, x))
            for x in range(right - left):
                for channel in range(3):
                    target[3 * x + channel] = levels[channel * _TILE + x]
