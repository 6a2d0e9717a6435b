"""The distance, sky and ground of each pixel of an image."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from weathersyn._utils.jit import compiled
from weathersyn._utils.pixels import Pixels
from weathersyn.depth.edges import cell_colours, enlarged, stretched
from weathersyn.depth.geometry import Geometry
from weathersyn.depth.grid import Picture
from weathersyn.depth.layout import Earlier, Layout, PlacedObject, estimate_layout
from weathersyn.depth.measured import with_map
from weathersyn.depth.planes import Matte, Plane
from weathersyn.depth.view import View

F = np.float32
_SHARP_ENOUGH = 3
"""An outline whose cells are at most this many pixels wide is only stretched."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneMaps(View):
    """A view together with what was found in the clear image. The three maps have the image's height and width."""

    layout: Layout
    inverse_depth: Plane
    """One over the distance in metres. It does not count where there is `sky`."""
    sky: Matte
    """From 0 to 255, as is `ground`."""
    ground: Matte
    """Where snow can lie and water can stand."""


def find_scene(image: Pixels, view: View | None = None, earlier: Earlier | None = None) -> SceneMaps:
    """Estimate the scene of an RGB image from its pixels and from what `view` knows of it."""
    if isinstance(view, SceneMaps) and view.sky.shape == image.shape[:2]:
        return view
    view = view or View()
    if isinstance(view, SceneMaps):
        found = scene_from(view.layout, image, view.geometry)
    else:
        picture = Picture(image)
        found = scene_from(find_layout(image, picture, view, earlier), image, view.geometry, picture.colours)
    return replace(found, moment=view.moment)


def find_layout(image: Pixels, grid: Picture, view: View, earlier: Earlier | None = None) -> Layout:
    if earlier and earlier.layout.sky.shape != grid.shape:  # another camera after all
        earlier = None
    layout = estimate_layout(image, grid, view, earlier)
    if view.measured is not None:
        layout = with_map(layout, grid, view)
    return layout._replace(inverse_depth=layout.inverse_depth.astype(np.float16))


def scene_from(layout: Layout, image: Pixels, geometry: Geometry, colours: Plane | None = None) -> SceneMaps:
    """Fit a layout, which may have been found at another size of the image, to the edges of its pixels.

    `colours` are those of the layout's cells, if they are at hand.
    """
    (height, width), side = image.shape[:2], max(image.shape[:2])
    inverse_depth = stretched(layout.inverse_depth.astype(F), (height, width))
    if side <= 2 * max(layout.sky.shape):
        sky, ground = _resized(layout.sky, width, height), _resized(layout.ground, width, height)
    else:
        if colours is None:
            rows, columns = layout.sky.shape
            colours = cell_colours(image, (0, 0, width / side, height / side), rows, columns, samples=3)
        sky, ground = (enlarged(matte, colours, image, (0, 0, width, height)) for matte in (layout.sky, layout.ground))
    for one in layout.objects:
        if placed := _pixels_of(one, image):
            # The less sure an outline, the smaller the step in the fog that it may cause.
            sure = 0 if layout.is_measured else one.outline.distinctness * one.outline.distinctness
            _stand(*placed, F(1 / one.distance_m), F(sure), inverse_depth, sky, ground)
    objects = tuple(one.label for one in layout.objects)
    return SceneMaps(geometry, objects, layout=layout, inverse_depth=inverse_depth, sky=sky, ground=ground)


def _pixels_of(thing: PlacedObject, image: Pixels) -> tuple[Matte, int, int] | None:
    """Its matte at the image's size, with the left and top of that. None if it covers no pixel."""
    window, matte, _ = thing.outline
    left, top, right, bottom = (round(edge * max(image.shape[:2])) for edge in window)
    right, bottom = min(right, image.shape[1]), min(bottom, image.shape[0])
    if min(left, top) < 0 or right <= left or bottom <= top:
        return None
    if thing.label.outline is None and right - left > _SHARP_ENOUGH * matte.shape[1]:
        return enlarged(matte, cell_colours(image, window, *matte.shape), image, (left, top, right, bottom)), left, top
    return _resized(matte, right - left, bottom - top), left, top


def _resized(matte: Matte, width: int, height: int) -> Matte:
    return np.asarray(cv2.resize(matte, (width, height), interpolation=cv2.INTER_LINEAR_EXACT), np.uint8)


@compiled
def _stand(
    matte: Matte,
    left: int,
    top: int,
    nearness: np.float32,
    sure: np.float32,
    inverse_depth: Plane,
    sky: Matte,
    ground: Matte,
) -> None:
    """Put an object in front of all else. Its pixels move to its `nearness` as far as that is `sure`."""
    for y in range(len(matte)):
        shares = matte[y]
        for line in (sky[top + y, left:], ground[top + y, left:]):
            for x in range(len(shares)):
                line[x] = min(line[x], np.uint8(255 - shares[x]))
        if sure:
            depths, own = inverse_depth[top + y, left:], np.sqrt(nearness)
            for x in range(len(shares)):
                behind = np.sqrt(depths[x])
                mixed = behind + (max(own, behind) - behind) * F(shares[x]) * (sure * F(1 / 255))
                depths[x] = mixed * mixed
