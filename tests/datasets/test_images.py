"""Image files as cameras and editors save them."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers import exif, picture, put
from weathersyn import read_dataset
from weathersyn.datasets.images import ImageError, decode_small, load, read_bytes, read_header
from weathersyn.datasets.model import Sample


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_pillow_does(tmp_path, suffix, orientation):
    path = put(tmp_path / f"a.{suffix}", picture(0), exif=exif(orientation))
    upright = Image.fromarray(picture(0))
    upright.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(upright))
    header = read_header(str(path))
    assert (header.height, header.width, 3) == upright.shape
    assert np.abs(load(read_dataset(path).samples[0]).astype(int) - upright).mean() < 6
    assert header.plain == (orientation == 1 and suffix in ("jpg", "png"))


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "CMYK"), ("a.JPG", "L"), ("a.png", "P"), ("a.png", "RGBA"), ("a.png", "LA"), ("a.png", "1"),
     ("a.bmp", "RGB"), ("a.bmp", "P"), ("a.tif", "CMYK"), ("a.tif", "RGBA"), ("é ü 雨.webp", "RGBA")],
)  # fmt: skip
def test_colour_models_become_rgb(tmp_path, name, mode):
    image = Image.fromarray(picture(0)).convert(mode)
    path = put(tmp_path / name, image)
    assert read_header(str(path))[:2] == (96, 64)
    assert np.abs(load(read_dataset(path).samples[0]).astype(int) - Image.open(path).convert("RGB")).mean() < 2


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_sixteen_bits_become_eight(tmp_path, suffix):
    grey = picture(0)[..., 0]
    path = put(tmp_path / f"a.{suffix}", grey.astype(np.uint16) * 257)
    assert np.array_equal(load(read_dataset(path).samples[0]), np.dstack([grey] * 3))
    assert not read_header(str(path)).plain


@pytest.mark.parametrize(
    "options",
    [{"format": f} for f in ("JPEG", "PNG", "WEBP", "BMP", "TIFF")] + [{"format": "JPEG", "progressive": True}],
)
@pytest.mark.parametrize("kept", [0, 0.5, 0.95])
def test_a_truncated_file_is_an_error_not_a_grey_picture(tmp_path, options, kept):
    data = put(tmp_path / "a", picture(0, 640, 480), **options).read_bytes()
    sample = Sample("a", str(put(tmp_path / "a", data[: int(len(data) * kept)])), 640, 480, [])
    with pytest.raises(ImageError, match="truncated"):
        load(sample)
    with pytest.raises(ImageError, match="truncated"):
        decode_small(read_bytes(sample.path), sample, at_least=32)


@pytest.mark.parametrize("side", [9_000, 20_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    with pytest.raises(ImageError, match="limit of 80 million pixels"):
        read_header(str(put(tmp_path / "a.png", Image.new("1", (side, side)))))
