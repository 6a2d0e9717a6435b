"""Lists of problems, as files and as summaries."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec

from weathersyn.datasets.model import Problem

PROBLEMS_FILE = "problems.jsonl"


class ProblemKind(NamedTuple):
    kind: str
    cases: int
    images: int
    boxes: int
    """Left out, in all."""
    example: Problem


def by_kind(problems: list[Problem]) -> list[ProblemKind]:
    kinds = defaultdict(list)
    for problem in problems:
        kinds[problem.kind].append(problem)
    return [
        ProblemKind(kind, len(cases), sum(case.images for case in cases), sum(case.boxes for case in cases), cases[0])
        for kind, cases in kinds.items()
    ]


def write_problems(root: Path, problems: list[Problem]) -> None:
    (root / PROBLEMS_FILE).write_bytes(msgspec.json.Encoder().encode_lines(problems))
