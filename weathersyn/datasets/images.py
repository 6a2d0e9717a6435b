"""Image files: headers, decoding to upright RGB, and encoding."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, ImageFile, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.model import Sample
from weathersyn.errors import WeathersynError

MAX_PIXELS = 80_000_000
# Not through Image.open: Ultralytics replaces that with one that installs a package when a file is unreadable.
_HEADER_READERS: dict[bytes, Callable[[BinaryIO], ImageFile.ImageFile]] = {
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"\x89P": PngImagePlugin.PngImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"II": TiffImagePlugin.TiffImageFile,
    b"MM": TiffImagePlugin.TiffImageFile,
}
_USUAL_SUFFIXES = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}
_EXIF_ORIENTATION = 0x0112
_REDUCED_GREY = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: cv2.IMREAD_GRAYSCALE,
}


class ImageError(WeathersynError):
    """An image file that cannot be used."""


class Header(NamedTuple):
    width: int
    height: int
    """Of the upright image."""
    orientation: int
    """EXIF's code: 1 is upright, and 5 to 8 swap width and height."""
    plain: bool
    turn: int
    """The file's own code, which differs from `orientation` where the decoder applies it."""


def open_image(file: BinaryIO) -> ImageFile.ImageFile:
    """Reads only the header."""
    reader = _HEADER_READERS.get(file.read(2))
    if reader is None:
        raise ImageError("not a JPEG, PNG, WebP, BMP or TIFF image; convert it to one of those")
    file.seek(0)
    return reader(file)


def read_header(path: str) -> Header:
    try:
        with open(path, "rb") as file:
            image = open_image(file)
            # Without a sign of EXIF, Pillow would decode a whole PNG in search of it.
            has_exif = image.format == "TIFF" or "exif" in image.info
            orientation = image.getexif().get(_EXIF_ORIENTATION, 1) if has_exif else 1
    except ImageError:
        raise
    except (OSError, ValueError, SyntaxError, struct.error) as error:
        raise ImageError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise ImageError(f"has more than the limit of {MAX_PIXELS // 10**6} million pixels")
    turn = int(orientation) if orientation in range(1, 9) else 1
    orientation = 1 if image.format == "TIFF" else turn  # both libraries turn a TIFF upright themselves
    if orientation >= 5:
        width, height = height, width
    usual = path.lower().endswith(_USUAL_SUFFIXES.get(str(image.format), ())) and image.mode in ("RGB", "L")
    return Header(width, height, orientation, usual and orientation == 1, turn)


def read_bytes(path: str) -> Pixels:
    try:
        return np.fromfile(path, np.uint8)
    except OSError as error:
        raise ImageError(f"cannot be read: {error.strerror}") from None


def is_whole(data: Pixels) -> bool:
    """Whether a JPEG or PNG ends with its end marker."""
    return bytes(data[-8:]).endswith((b"\xff\xd9", b"IEND\xaeB`\x82"))


def load(sample: Sample) -> Pixels:
    """Upright 8-bit RGB, whatever the file's colour model and depth."""
    bgr = decode(read_bytes(str(sample.path)), cv2.IMREAD_COLOR, sample.orientation)
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr))


@contextmanager
def required(sample: Sample) -> Iterator[None]:
    """For an image that can no longer be left out: a failure to read it stops the work, and names the file."""
    try:
        yield
    except ImageError as error:
        raise WeathersynError(f"{sample.path}: {error}") from None


def file_sha256(sample: Sample) -> str:
    with required(sample):
        return sha256(read_bytes(str(sample.path)).data).hexdigest()


def decode_small(data: Pixels, sample: Sample, at_least: int) -> Pixels:
    """A grey copy whose shorter side is `at_least` long, if the image's is. For a JPEG this skips most of the work."""
    is_jpeg = bytes(data[:2]) == b"\xff\xd8"  # OpenCV reduces other formats by sampling, which aliases
    factor = next(f for f in _REDUCED_GREY if f == 1 or (is_jpeg and min(sample.width, sample.height) >= f * at_least))
    return decode(data, _REDUCED_GREY[factor], sample.orientation)


def decode(data: Pixels, flags: int, orientation: int) -> Pixels:
    # The header's orientation is applied here, since OpenCV's releases differ in which formats they turn.
    pixels = cv2.imdecode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION) if data.size else None
    if pixels is None:
        raise ImageError("the image is truncated or corrupt")
    return turned(pixels, orientation)


def turned(stored: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Upright, by EXIF's code."""
    pixels = cv2.transpose(stored) if orientation >= 5 else stored
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]
    return np.asarray(pixels if flip is None else cv2.flip(pixels, flip))


def encode(image: Pixels, suffix: str, quality: int = 95) -> Pixels:
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    written, data = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)
    if not written:
        raise ImageError(f"a {image.shape[1]}x{image.shape[0]} image cannot be written as {suffix}")
    return np.asarray(data)


def fitted_size(width: int, height: int, long_side: int | None) -> tuple[int, int]:
    """The size after shrinking to at most `long_side`."""
    scale = min(1.0, long_side / max(width, height)) if long_side else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def shrink(image: Pixels, size: tuple[int, int]) -> Pixels:
    return image if image.shape[1::-1] == size else np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
