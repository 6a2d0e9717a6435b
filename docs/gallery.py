"""Draw the README's gallery from a demo scene: `make gallery`."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from weathersyn import load_recipe
from weathersyn.demonstration.scenes import draw_scene

scene = draw_scene(15, 1280, 768).image
width, height = 400, 240
sheet = Image.new("RGB", (3 * width, 3 * height))
for index, (name, condition) in enumerate(load_recipe("published").conditions.items()):
    cell = Image.fromarray(condition(scene, seed=1)).resize((width, height), Image.Resampling.LANCZOS)
    ImageDraw.Draw(cell).text((8, 6), name, "white", ImageFont.load_default(18), stroke_width=2, stroke_fill="black")
    sheet.paste(cell, (index % 3 * width, index // 3 * height))
sheet.save(Path(__file__).with_name("gallery.jpg"), quality=85)
