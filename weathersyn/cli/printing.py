"""Tables and summaries for the terminal."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from weathersyn.builder.summary import Built
    from weathersyn.datasets.model import Problem

_MODELS_ACROSS = 2  # in 80 columns


def plain(value: object) -> str:
    """A user's text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    rows = list(rows)
    numeric = [all(isinstance(row[index], int | float) for row in rows) for index in range(len(header))]
    columns = (
        Column(Text(plain(title)), justify="right" if is_number else "left", overflow="fold")
        for title, is_number in zip(header, numeric, strict=True)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else plain(cell)) for cell in row))
    Console().print(table)
    print()


def print_problem_summary(problems: "list[Problem]", listed_in: object) -> None:
    from weathersyn.datasets.problems import by_kind

    if problems:
        print(f"Repaired or left out (every case is in {listed_in}):")
    for kind in by_kind(problems):
        losses = [f"{count:,} {what}" for count, what in ((kind.images, "images"), (kind.boxes, "boxes")) if count]
        lost = f", {' and '.join(losses)} left out" if losses else ""
        print(
            plain(f"  {kind.kind}: {kind.cases:,} {'case' if kind.cases == 1 else 'cases'}{lost}\n    {kind.example}")
        )


def print_built(built: "Built", seconds: float | None = None) -> None:
    from weathersyn.datasets.problems import PROBLEMS_FILE

    print_table(
        ["split", "condition", "images", "boxes", "ignore regions"],
        (
            [
                row.split,
                f"{row.condition} (real)" if row.real else row.condition,
                row.images,
                sum(row.boxes.values()),
                row.ignored,
            ]
            for row in built.counts
        ),
    )
    print(plain(f"Classes: {', '.join(built.counts[0].boxes) or 'none'}"), *map(plain, built.notes), sep="\n")
    if built.removed:
        print(f"{built.removed:,} images of the earlier build {'would be' if built.estimate else 'were'} deleted.")
    if expected := built.estimate:
        from weathersyn.builder.estimate import size_text

        print_problem_summary(built.problems, f"{PROBLEMS_FILE}, once it is built")
        print(
            f"A build would write {built.written:,} of {built.images:,} images to {built.out}: about "
            f"{size_text(expected.bytes)}, where {size_text(expected.free_bytes)} are free, "
            f"in about {timedelta(seconds=round(expected.seconds + 0.5))} (h:mm:ss). Nothing was written."
        )
        return
    print_problem_summary(built.problems, built.out / PROBLEMS_FILE)
    kept = f" The other {built.images - built.written:,} were there already." if built.written < built.images else ""
    print(f"Wrote {built.written:,} images to {built.out}{f' in {seconds:.1f} s' if seconds else ''}.{kept}")


def print_results(results: dict[str, Any], out: Path) -> None:
    from weathersyn.reports.finding import finding
    from weathersyn.reports.tables import LEGEND, by_benchmark, by_weather, gaps

    header, rows = by_weather(results, "map50").transposed("mAP50").as_text()
    print()
    images = len(header) - 1  # the last column, which each part of the table repeats
    for start in range(1, images, _MODELS_ACROSS):
        shown = [0, *range(start, min(start + _MODELS_ACROSS, images)), images]
        print_table([header[column] for column in shown], ([row[column] for column in shown] for row in rows))
    if grid := gaps(results):
        print_table(*grid.transposed(grid.corner).as_text())
    if grid := by_benchmark(results):
        print_table(*grid.transposed("").as_text())
    print(*map(plain, [LEGEND, *results["notes"], "", *finding(results)]), sep="\n")
    print(f"\nThe report is {out / 'report.html'}.")
