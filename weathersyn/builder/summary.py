"""What a build returns."""

from dataclasses import dataclass
from pathlib import Path

from weathersyn._utils import notebook
from weathersyn.builder.card import Count
from weathersyn.builder.estimate import Estimate
from weathersyn.builder.reproduce import Comparison
from weathersyn.datasets.model import Problem


@dataclass(frozen=True, repr=False)
class Built:
    """What a build wrote, decided and left out."""

    out: Path
    counts: list[Count]
    notes: list[str]
    problems: list[Problem]
    locations: list[Path]
    """The files and folders that it was built from."""
    written: int = 0
    """The images that were made now, or in a dry run would be. The others were there already."""
    removed: int = 0
    """The earlier build's images that were deleted, or in a dry run would be."""
    estimate: Estimate | None = None
    """Only from a dry run."""
    comparison: Comparison | None = None
    """Only from a manifest."""

    def __fspath__(self) -> str:
        return str(self.out)

    @property
    def images(self) -> int:
        return sum(row.images for row in self.counts)

    @property
    def erased(self) -> int:
        """Training boxes that became ignore regions, since the weather left too little of them."""
        return sum(row.erased for row in self.counts)

    def _repr_html_(self) -> str:
        rows = ([row.split, row.condition, row.images, *row.boxes.values(), row.ignored] for row in self.counts)
        table = notebook.table(["Split", "Condition", "Images", *self.counts[0].boxes, "Ignore regions"], rows)
        return table + notebook.paragraphs(*self.notes, repr(self).strip("<>"))

    def __repr__(self) -> str:
        return f"<Built {self.images:,} images in {self.out}, {len(self.problems):,} problems>"
