"""Markdown in which a user's words stay words."""

import re
from collections.abc import Iterable


def text(value: object) -> str:
    """With nothing that Markdown or HTML would act on."""
    return re.sub(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(value).split()))


def table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(text, row))} |" for row in (header, ["---"] * len(header), *rows))
