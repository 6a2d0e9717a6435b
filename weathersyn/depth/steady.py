"""A scene that follows a video from frame to frame without flickering."""

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.grid import Picture
from weathersyn.depth.layout import Earlier, Layout
from weathersyn.depth.planes import Plane
from weathersyn.depth.scene import find_layout
from weathersyn.depth.view import View

F = np.float32
_CAMERA_S, _DISTANCE_S, _MAP_S, _EDGE_S = 2.0, 0.4, 0.06, 0.25
"""How long each takes to follow a change: the horizon and the bonnet, distances, a depth map's, and sky and ground."""
_CUT = 32
"""The mean change, in grey levels, from which a frame starts another shot."""
_MOVED = 40


class SceneTracker:
    """Give it the frames in their order."""

    def __init__(self) -> None:
        self._last: tuple[Layout, Plane, Plane] | None = None
        """The layout, the colours, and the shares of sky and ground before they were rounded."""
        self._seconds, self._frames = 0.0, 0

    def follow(self, image: Pixels, view: View, seconds: float) -> Layout:
        grid, step = Picture(image), max(seconds - self._seconds, 0)
        self._seconds, self._frames = seconds, self._frames + 1

        def share(lag: float) -> float:
            """At the start of a shot frames count for more, so that a poor first one is soon outweighed."""
            return max(step / (step + lag), 1 / (self._frames + 8))

        if self._last is None or (change := np.abs(grid.colours - self._last[1]).max(axis=0)).mean() > _CUT:
            layout, self._frames = find_layout(image, grid, view), 1
            mattes = np.array([layout.sky, layout.ground], F)
        else:
            last, _, mattes = self._last
            layout = find_layout(image, grid, view, Earlier(last, share(_CAMERA_S)))
            # Where the picture has changed, an edge has moved, and the old one would trail behind it.
            taken = np.minimum(F(share(_EDGE_S)) + np.square(change / F(_MOVED)), 1)
            mattes = mattes + taken * (np.array([layout.sky, layout.ground], F) - mattes)
            before, now = (np.sqrt(np.sqrt(one.inverse_depth.astype(F))) for one in (last, layout))
            roots = before + F(share(_MAP_S if layout.is_measured else _DISTANCE_S)) * (now - before)
            sky, ground = (mattes + F(0.5)).astype(np.uint8)
            layout = layout._replace(inverse_depth=np.square(np.square(roots)), sky=sky, ground=ground)
        self._last = layout, grid.colours, mattes
        return layout
