"""MATLAB's level 5 MAT-files, as far as Caltech and CityPersons need them.

SciPy's reader crashes its process on some damaged files, and allocates whatever size a file claims. Here every value is
made from bytes that are present.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from math import prod
from typing import Any

from weathersyn.datasets.formats.base import LabelError

MAX_UNPACKED_BYTES = 64 << 20
_HEADER_BYTES = 128
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_CODES = {1: "b", 2: "B", 3: "h", 4: "H", 5: "i", 6: "I", 7: "f", 9: "d", 12: "q", 13: "Q"}
_ENCODINGS = {1: "latin-1", 2: "latin-1", 4: "utf-16-{}", 16: "utf-8", 17: "utf-16-{}", 18: "utf-32-{}"}
_CELLS, _STRUCTS, _TEXT, _NUMBERS = 1, 2, 4, range(6, 16)
_IS_COMPLEX = 0x800

_Element = tuple[int, memoryview]
"""A type and its bytes."""


def read_variable(data: bytes, name: str) -> Any:
    """The first variable whose name matches the pattern `name`.

    Text is a `str`, and an array of numbers, cells or structs a flat list. Any other kind of value is None.
    """
    order = _BYTE_ORDERS.get(data[_HEADER_BYTES - 4 : _HEADER_BYTES])
    if order is None:
        raise LabelError("not a MAT-file of version 5 to 7; MATLAB writes one with save -v7")
    try:
        for kind, content in _elements(memoryview(data)[_HEADER_BYTES:], order):
            matrix = _unpacked(content, order) if kind == _COMPRESSED else (kind, content)
            _, _, (_, its_name), *_ = _elements(matrix[1], order)
            if re.fullmatch(name.encode(), its_name):
                return _value(matrix, order)
    except (ValueError, KeyError, RecursionError, struct.error, zlib.error):
        raise LabelError("not a readable MAT-file: it is damaged or cut short") from None
    raise LabelError(f"holds no variable named {name}")


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
    position = 0
    while position < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, position)
        start, position = position + 8, position + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if kind >> 16:  # up to four bytes lie in the tag itself
            kind, size, start, position = kind & 0xFFFF, kind >> 16, start - 4, start
        if start + size > min(position, len(data)):
            raise ValueError
        yield kind, data[start : start + size]


def _unpacked(content: memoryview, order: str) -> _Element:
    stream = zlib.decompressobj()
    data = stream.decompress(content, MAX_UNPACKED_BYTES)
    if stream.unconsumed_tail:
        raise LabelError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB")
    (element,) = _elements(memoryview(data), order)
    return element


def _numbers(element: _Element, order: str) -> tuple[Any, ...]:
    code = _NUMBER_CODES[element[0]]
    return struct.unpack(f"{order}{len(element[1]) // struct.calcsize(order + code)}{code}", element[1])


def _value(matrix: _Element, order: str) -> Any:
    if matrix[0] != _MATRIX:
        raise ValueError
    if not matrix[1]:
        return []
    flags, shape, _, *parts = _elements(matrix[1], order)
    bits, _ = struct.unpack(f"{order}II", flags[1])
    kind = bits & 0xFF
    values: list[Any]
    if kind == _TEXT:
        encodings = {code: name.format("le" if order == "<" else "be") for code, name in _ENCODINGS.items()}
        return "".join(str(text, encodings[code]) for code, text in parts)
    if kind == _CELLS:
        values = [_value(part, order) for part in parts]
    elif kind == _STRUCTS:
        values = _structs(parts, order)
    elif kind in _NUMBERS and not bits & _IS_COMPLEX:
        values = [number for part in parts for number in _numbers(part, order)]
    else:
        return None
    # A lost cell would move every later frame's boxes. Structs without fields leave nothing to count.
    if len(values) != prod(_numbers(shape, order)[:32]) and (values or kind != _STRUCTS):
        raise ValueError
    return values


def _structs(parts: list[_Element], order: str) -> list[dict[str, Any]]:
    (_, width), (_, packed), *fields = parts
    (step,) = struct.unpack(f"{order}I", width)
    names = [str(packed[start : start + step], "latin-1").partition("\0")[0] for start in range(0, len(packed), step)]
    values = [_value(field, order) for field in fields]
    rows = (values[start : start + len(names)] for start in range(0, len(values), len(names) or 1))
    return [dict(zip(names, row, strict=True)) for row in rows]
