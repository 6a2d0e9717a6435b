"""The dataset card: a built dataset's README."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from weathersyn._utils import markdown
from weathersyn.builder.plan import BuildPlan
from weathersyn.datasets.model import Split
from weathersyn.datasets.problems import PROBLEMS_FILE, by_kind

CARD = "README.md"
_END = "<!-- A rebuild replaces everything above this line, and keeps what you write below it. -->"


class Count(NamedTuple):
    split: Split
    condition: str
    real: bool
    images: int
    boxes: dict[str, int]
    """By class, without ignore regions."""
    ignored: int
    erased: int
    """Those of the ignore regions that were objects before the weather."""


def count(plan: BuildPlan) -> list[Count]:
    counts = []
    for split, condition, scenes in plan.subsets():
        labels = Counter(None if box.ignore else box.label for scene in scenes for box in scene.sample.boxes)
        lost = Counter[str | None](
            label for scene in scenes for label in scene.erased(condition, plan.recipe.min_contrast)
        )
        erased, labels = lost.total(), labels - lost + Counter({None: lost.total()})
        boxes = {name: labels[name] for name in plan.dataset.classes}
        counts.append(Count(split, condition, scenes[0].origin.is_real, len(scenes), boxes, labels[None], erased))
    return counts


def notes_on_erased(counts: list[Count], min_contrast: float) -> list[str]:
    erased = sum(row.erased for row in counts)
    total = erased + sum(sum(row.boxes.values()) for row in counts if row.split == "train")
    note = (
        f"The weather erased {erased:,} of {total:,} training boxes (under {100 * min_contrast:g}% of their contrast "
        "is left), which are now ignore regions. Val and test keep every box."
    )
    return [note] if erased else []


def dataset_card(plan: BuildPlan, counts: list[Count]) -> str:
    recipe, problems = plan.recipe, by_kind(plan.dataset.problems)
    sections = [
        "# A weathered dataset",
        markdown.text(recipe.description),
        f"{sum(row.images for row in counts):,} images, built by weathersyn from {len(plan.scenes):,} source images "
        f"({plan.dataset.format}) with seed {recipe.seed}. The source's licence and credits apply to them.",
        "## Contents",
        markdown.table(
            ["Split", "Condition", "Images", *plan.dataset.classes, "Ignore regions", "Of those, erased"],
            ([row.split, row.condition, row.images, *row.boxes.values(), row.ignored, row.erased] for row in counts),
        ),
        "## How it was made",
        " ".join(
            [
                *map(markdown.text, plan.notes),
                "Splitting came before any weather, so all copies of a scene share a split.",
            ]
        ),
        markdown.table(["Condition", "Made by"], recipe.made_by().items()),
        "`recipe.yaml` has every setting and the library versions, and `manifest.jsonl` has each image's source, drawn "
        "parameters and hash, and the contrast left in each box. `weathersyn verify FOLDER` checks a copy.",
        "## Sharing it without the images",
        "Pass on `manifest.jsonl` and `recipe.yaml`, which hold no picture and no box. Whoever has the source puts "
        "them in a folder and runs:",
        "    weathersyn build --from-manifest THAT_FOLDER --source SOURCE --out FOLDER",
        "That makes the same splits, and says whether every file is the same or, under other library versions, how "
        "close.",
        "## Use",
        "Train on `data.yaml`. `yolo val data=data_CONDITION.yaml` scores one condition's test images. Ignore regions "
        "are only in the COCO files under `annotations/`, since YOLO labels cannot express them.",
        "## Mended or left out",
        f"`{PROBLEMS_FILE}` lists every case." if problems else "Nothing.",
        markdown.table(["Kind", "Cases", "Images left out", "Boxes left out"], (row[:4] for row in problems))
        if problems
        else "",
        _END,
    ]
    return "\n\n".join(filter(None, sections))


def users_part(card: Path) -> bytes:
    return (card.read_bytes().partition(_END.encode())[2] if card.is_file() else b"") or b"\n"
