"""Contact sheets: titled pictures with boxes, in rows."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import fitted_size, shrink
from weathersyn.datasets.model import Dataset
from weathersyn.datasets.paths import IMAGE_SUFFIXES
from weathersyn.errors import WeathersynError

CELL_PX = 480
_GAP_PX = 4
_TITLE_PX = 24
BACKGROUND = "#1b1b1b"
_SOFTWARE = "weathersyn"


class Outline(NamedTuple):
    corners: tuple[float, ...]
    """x0, y0, x1, y1 in the picture's pixels."""
    colour: str
    name: str = ""


def cell(pixels: Pixels, title: str, outlines: Iterable[Outline] = ()) -> Image.Image:
    width, height = fitted_size(pixels.shape[1], pixels.shape[0], CELL_PX)
    picture = Image.fromarray(np.asarray(shrink(pixels, (width, height))))
    pen, scale = ImageDraw.Draw(picture), width / pixels.shape[1]
    for corners, colour, name in outlines:
        x0, y0, x1, y1 = (corner * scale for corner in corners)
        pen.rectangle((x0, y0, x1, y1), outline=colour)
        name = " ".join(name.split())
        if pen.textlength(name) < 1.5 * (x1 - x0):  # names on small boxes would hide the weather
            pen.text((x0, max(y0 - 12, 0)), name, colour, stroke_width=1, stroke_fill="black")
    font, title = ImageFont.load_default(16), " ".join(title.split())
    least_width = min(int(font.getlength(title)) + 12, CELL_PX)
    titled = Image.new("RGB", (max(width, least_width), height + _TITLE_PX), BACKGROUND)
    titled.paste(picture, (0, _TITLE_PX))
    ImageDraw.Draw(titled).text((6, 3), title, "white", font)
    return titled


def arrange(rows: list[list[Image.Image]], max_columns: int = 5) -> Image.Image:
    """A row that is too long is wrapped."""
    longest = max(map(len, rows))
    wraps = -(-longest // max_columns)
    columns = -(-longest // wraps)
    rows = [cells[start : start + columns] for cells in rows for start in range(0, len(cells), columns)]
    step, heights = max(one.width for row in rows for one in row) + _GAP_PX, [max(c.height for c in r) for r in rows]
    sheet = Image.new("RGB", (columns * step - _GAP_PX, sum(heights)), BACKGROUND)
    for number, row in enumerate(rows):
        for column, one in enumerate(row):
            sheet.paste(one, (column * step, sum(heights[:number])))
    return sheet


def contact_sheet(pictures: Mapping[str, Pixels], columns: int = 3) -> Image.Image:
    """RGB pictures under their titles."""
    if not pictures:
        raise WeathersynError("expected at least one picture")
    return arrange([[cell(np.asarray(pixels), str(title)) for title, pixels in pictures.items()]], columns)


def check_sheet(out: Path, sources: Iterable[Dataset], overwrite: bool) -> None:
    """Refuse a place in a source and, unless `overwrite`, a picture that is not an earlier sheet."""
    if not out.name.lower().endswith(IMAGE_SUFFIXES):
        raise WeathersynError(f"{out}: expected the name of an image, such as sheet.png")
    for source in sources:
        is_inside = any(out.resolve().is_relative_to(place.resolve()) for place in source.locations)
        if is_inside or (out.exists() and any(os.path.exists(file) and out.samefile(file) for file in source.files())):
            raise WeathersynError(
                f"{out} would be among the source's images, which are never written to; choose another"
            )
    if out.exists() and not (overwrite or _is_sheet(out)):
        raise WeathersynError(
            f"{out} exists, and is not a sheet of weathersyn's; choose another name, or use `overwrite=True`"
        )


def _is_sheet(path: Path) -> bool:
    try:
        with Image.open(path) as picture:
            return picture.getexif().get(ExifTags.Base.Software) == _SOFTWARE
    except (OSError, SyntaxError, Image.DecompressionBombError):
        return False


def save(sheet: Image.Image, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SOFTWARE
    sheet.save(out, compress_level=1, exif=exif)
