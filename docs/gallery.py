"""Draw the README's gallery and a picture of each effect, with the scene that a build would find: `make gallery`."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from docs.tables import DOCS, OWN_EFFECTS, shown, usual_axis
from weathersyn import effects
from weathersyn.datasets.model import Box, Sample
from weathersyn.demonstration.scenes import draw_scene
from weathersyn.depth import View
from weathersyn.depth.labels import labelled_objects

WIDTH, HEIGHT, COLUMNS = 400, 240, 3
MOST_BYTES = 200_000
SCENE = draw_scene(15, 1280, 768)
BOXES = [Box(one.label, one.x0, one.y0, one.x1, one.y1) for one in SCENE.objects]
VIEW = View(objects=labelled_objects(Sample("", None, 1280, 768, BOXES)))

GALLERY = {
    "clear": effects.Compose(),
    "fog, 60 m visibility": effects.DepthFog(visibility_m=60),
    "dust, 80 m visibility": effects.Dust(visibility_m=80),
    "rain, 80 mm/h": effects.Rainfall(rate_mm_h=80),
    "snow, 5 mm/h": effects.Snowfall(rate_mm_h=5, cover=0.8),
    "night": effects.LowLight(exposure=0.12),
    "low sun": effects.SunGlare(),
    "drops on the lens": effects.Compose([effects.Rainfall(rate_mm_h=10), effects.LensDrops(coverage=0.15)]),
    "night, cheap camera": effects.Compose(
        [effects.LowLight(exposure=0.25), effects.Camera(sensor_px=320, shot_noise=0.02, jpeg_quality=30)]
    ),
}


def draw(steps: Mapping[str, effects.Step], out: Path) -> None:
    sheet, font = Image.new("RGB", (COLUMNS * WIDTH, -(-len(steps) // COLUMNS) * HEIGHT)), ImageFont.load_default(18)
    for index, (title, step) in enumerate(steps.items()):
        weathered = Image.fromarray(step(SCENE.image, seed=1, depth=VIEW))
        cell = weathered.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
        ImageDraw.Draw(cell).text((8, 6), title, "white", font, stroke_width=2, stroke_fill="black")
        sheet.paste(cell, (index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT))
    for quality in range(85, 0, -5):
        sheet.save(file := BytesIO(), "jpeg", quality=quality, optimize=True)
        if file.tell() < MOST_BYTES:
            break
    out.parent.mkdir(exist_ok=True)
    out.write_bytes(file.getvalue())


def grades(name: str) -> dict[str, effects.Step]:
    """Three strengths from the inside of a sweep's range, or else the defaults."""
    if not (axis := usual_axis(name, COLUMNS + 2)):
        return {name: OWN_EFFECTS[name]()}
    inner = zip(axis.values[1:-1], axis.steps[1:-1], strict=True)
    return {f"{axis.parameter}: {shown(value)}": step for value, step in inner}


if __name__ == "__main__":
    draw(GALLERY, DOCS / "gallery.jpg")
    for name in OWN_EFFECTS:
        draw(grades(name), DOCS / "pictures" / f"{name}.jpg")
