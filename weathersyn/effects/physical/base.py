"""What the physical effects share."""

from typing import TYPE_CHECKING, Any

from weathersyn._utils.pixels import Pixels
from weathersyn.depth import View
from weathersyn.effects.base import Effect

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage


class PhysicalEffect(Effect):
    """A subclass sets the light of a `Stage` in `paint`, and returns the exposed image."""

    version = 2
    textured = True
    uses_depth = True

    def apply(self, image: Pixels, view: View | None = None, *, seed: int, **drawn: Any) -> Pixels:
        from weathersyn.depth.scene import find_scene
        from weathersyn.effects.physical.stage import Stage

        return self.paint(Stage(image, find_scene(image, view), seed), **drawn)

    def paint(self, stage: "Stage", *args: Any, **drawn: Any) -> Pixels:
        raise NotImplementedError
