import numpy as np
import pytest
from PIL import Image

from tests.helpers import picture, put, street
from weathersyn import WeathersynError, build, load_recipe, preview


def test_the_sheet_shows_what_a_build_writes_with_the_boxes_on_it(tmp_path):
    recipe = load_recipe("bgvp", ["conditions={rain: [rain]}", "output.format=png"])
    source = street(tmp_path / "source", 1, boxes=[("person", 10, 8, 30, 56)])
    build(recipe, source, out=tmp_path / "out")
    cell = np.asarray(preview(recipe, source))[-64:, :96]
    rows, columns = np.nonzero((cell != Image.open(next(tmp_path.glob("out/images/*/rain/*")))).any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (10, 8, 30, 56)


def test_a_bare_image_needs_none_of_the_recipes_classes(tmp_path):
    photo = put(tmp_path / "photo.png", picture(0, 960, 640))
    preview("ecp", photo, out=tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").width >= 5 * 480
    with pytest.raises(WeathersynError, match="among the source's images"):
        preview("ecp", photo, out=photo)
