"""Commands that read and write datasets without weather."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import weathersyn
from weathersyn.cli.options import Format, FrameStep, Images, Overwrite, Workers
from weathersyn.cli.printing import plain, print_problem_summary, print_table

if TYPE_CHECKING:
    from weathersyn.datasets.inspection import Inspection

DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A folder, a label file or a zip.")]
_SHOWN_PROBLEMS = 10


def inspect(
    dataset: DatasetPath,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every problem.")] = False,
    show_all: Annotated[bool, Option("--all", help=f"Print more than {_SHOWN_PROBLEMS} problems of a kind.")] = False,
    quick: Annotated[bool, Option("--quick", help="Do not look for duplicates and truncated images.")] = False,
    format: Format = None,
    images: Images = None,
    frame_step: FrameStep = 1,
    workers: Workers = None,
) -> None:
    """Show what a dataset holds, and what is wrong with it."""
    found = weathersyn.inspect(
        dataset, format=format, images=images, frame_step=frame_step, quick=quick, workers=workers, progress=True
    )
    if as_json:
        import json

        import msgspec

        print(json.dumps(msgspec.to_builtins(found), indent=1))
    else:
        _print_inspection(found, None if show_all else _SHOWN_PROBLEMS)


def _print_inspection(found: "Inspection", shown: int | None) -> None:
    def listing(counts: dict[str, int] | dict[str, float]) -> str:
        return plain(", ".join(f"{name} {count:,}" for name, count in counts.items()))

    print(f"Format: {found.format}\nImages: {found.images:,}, of which {found.usable_images:,} usable")
    print(f"Splits: {listing(found.splits)}\nBoxes: {found.boxes:,}, and {found.ignored:,} ignore regions")
    if found.box_heights:
        print(f"Box sizes: {listing(found.box_sizes)}\nBox heights in pixels: {listing(found.box_heights)}")
    if found.shapes:
        print(f"Other labels: {listing(found.shapes)}")
    if found.recordings:
        first, last, _ = max(found.recordings, key=lambda recording: recording[2])
        frames = sum(length for _, _, length in found.recordings)
        print(plain(f"Recordings: {len(found.recordings):,}, with {frames:,} frames, such as {first} to {last}"))
    for name, values in found.attributes.items():
        print(f"Attribute {plain(name)}: {listing(values)}")
    print()
    if found.classes:
        print_table(["class", "boxes"], found.classes.items())
    print(f"Problems: {len(found.problems) or 'none'}")
    for kind in dict.fromkeys(problem.kind for problem in found.problems):
        cases = [problem for problem in found.problems if problem.kind == kind]
        print(f"  {kind}: {len(cases):,}", *(f"    {plain(case)}" for case in cases[:shown]), sep="\n")
        if shown and len(cases) > shown:
            print(f"    and {len(cases) - shown:,} more; --all shows them")


def convert(
    dataset: DatasetPath,
    out: Annotated[Path, Argument(metavar="OUT", help="A new or empty folder.")],
    to: Annotated[str, Option(metavar="coco|yolo|voc", help="The format to write.")],
    labels_only: Annotated[bool, Option("--labels-only", help="Do not copy the images.")] = False,
    keep_difficult: Annotated[bool, Option("--keep-difficult", help="Write difficult boxes as YOLO objects.")] = False,
    yolo_task: Annotated[
        str | None, Option(metavar="detect|segment|pose|obb", help="By default the one that keeps the most shapes.")
    ] = None,
    overwrite: Overwrite = False,
    format: Format = None,
    images: Images = None,
    frame_step: FrameStep = 1,
    workers: Workers = None,
) -> None:
    """Write a dataset in another label format."""
    from weathersyn.datasets.problems import PROBLEMS_FILE

    done = weathersyn.convert(
        dataset,
        out,
        to=to.lower(),
        format=format,
        images=images,
        frame_step=frame_step,
        labels_only=labels_only,
        keep_difficult=keep_difficult,
        yolo_task=yolo_task,
        overwrite=overwrite,
        workers=workers,
        progress=True,
    )
    print_problem_summary(done.problems, out / PROBLEMS_FILE)
    print(*map(plain, done.notes), f"Wrote {done.boxes:,} boxes of {done.images:,} images to {out}.", sep="\n")
