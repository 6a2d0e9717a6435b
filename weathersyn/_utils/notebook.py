"""How our values show in Jupyter."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from io import BytesIO
from typing import Any


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (f"{cell:,}" if type(cell) is int else str(cell) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{_text(text)}</{tag}>' for text in texts) + "</tr>"

    return (
        f"<table><thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def paragraphs(*texts: object) -> str:
    return "".join(f"<p>{_text(str(text))}</p>" for text in texts)


def _text(text: str) -> str:
    """Jupyter would typeset what stands between two dollar signs."""
    return escape(text).replace("$", "<span>$</span>")


def picture(data: bytes) -> str:
    return f'<img src="data:image/png;base64,{b64encode(data).decode()}" style="max-width: 100%">'


def png(image: Any) -> bytes:
    """Of a Pillow image."""
    file = BytesIO()
    image.save(file, "png", compress_level=1)
    return file.getvalue()
