"""The one exception for a user's mistakes, and the wording that such messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class WeathersynError(ValueError):
    """Something the user can put right. The message names the file or key, and the cause."""


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def unknown(kind: str, name: object, choices: Iterable[str], allowed: str = "", meant: str | None = None) -> str:
    """Say that `name` is not a valid `kind`, with the nearest valid name and what is allowed.

    `allowed` is a sentence to end with, where the choices are too many to list. `meant` is suggested in the place of
    the nearest name.
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.5)
    meant = meant or (by_folded[nearest[0]] if nearest else None)
    hint = f" Did you mean '{meant}'?" if meant else ""
    allowed = allowed or f"Allowed: {', '.join(by_folded.values())}"
    return f"unknown {kind} '{name}'.{hint} {allowed}"
