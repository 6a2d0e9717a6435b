"""The files that describe a built dataset as a whole."""

from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from weathersyn._utils.seeds import derive_seed
from weathersyn._utils.yamlfile import format_yaml
from weathersyn.builder.card import CARD, Count, dataset_card, users_part
from weathersyn.builder.plan import BuildPlan
from weathersyn.datasets.duplicates.scene_records import SCENES_FILE, write_scenes
from weathersyn.datasets.formats import voc
from weathersyn.datasets.formats.coco import CocoWriter
from weathersyn.datasets.formats.yolo import split_folders
from weathersyn.datasets.manifest import CHECKSUMS, MANIFEST, RECIPE_FILE, write_checksums
from weathersyn.datasets.problems import PROBLEMS_FILE, write_problems
from weathersyn.depth.settings import CHOICE_OF_SOURCE
from weathersyn.recipe.schema import Recipe
from weathersyn.render import Renderer

IMAGE_COUNT = "images"
"""Recorded beside the versions, so that a shared manifest cannot lose lines unseen."""


def built_with(recipe: Recipe) -> dict[str, str]:
    """weathersyn's own version is only recorded: whatever in it changes a pixel raises an effect's."""
    return {"weathersyn": version("weathersyn")} | Renderer(recipe.synthetic_conditions).versions()


def write_descriptions(root: Path, plan: BuildPlan, counts: list[Count], earlier_card: Path) -> None:
    """Everything but the images, their label files and the manifest, which must be there already."""
    write_annotations(root, plan)
    write_data_files(root, plan)
    record = built_with(plan.recipe) | {IMAGE_COUNT: str(sum(row.images for row in counts))}
    resolved = plan.recipe.model_copy(update={"built_with": record}).model_dump(mode="json")
    (root / RECIPE_FILE).write_text(format_yaml(resolved), "utf-8")
    write_problems(root, plan.dataset.problems)
    write_scenes(root, plan.records)
    write_checksums(root)
    # Last, and without a checksum, since users add their credits to it.
    (root / CARD).write_bytes(dataset_card(plan, counts).encode() + users_part(earlier_card))


def top_entries(plan: BuildPlan) -> list[str]:
    configs = [f"data_{condition}.yaml" for split, condition, _ in plan.subsets() if split == "test"]
    described = "data.yaml", MANIFEST, RECIPE_FILE, PROBLEMS_FILE, SCENES_FILE, CHECKSUMS, CARD
    return [*plan.folders, "annotations", *configs, *described]


def write_annotations(root: Path, plan: BuildPlan) -> None:
    classes, folder, suffix, least = (
        plan.dataset.classes,
        root / "annotations",
        plan.recipe.output.format,
        plan.recipe.min_contrast,
    )
    folder.mkdir()
    writer = CocoWriter(classes, _first_image_id(plan), plan.dataset.metadata)
    # Test comes first, so that its ids, which saved predictions refer to, do not depend on the other splits.
    for split, subsets in groupby(sorted(plan.subsets(), key=lambda subset: subset[0] != "test"), lambda s: s[0]):
        with writer.opened(folder / f"{split}.json") as whole:
            for _, condition, scenes in subsets:
                copies = (scene.copy(condition, suffix, least) for scene in scenes)
                writer.write(folder / f"{split}_{condition}.json", copies, also=whole)
    if plan.recipe.output.voc:
        voc.write_lists(root / "voc", classes, {})


def _first_image_id(plan: BuildPlan) -> int:
    """Other test images get other ids, so that predictions which were saved for an earlier build are refused."""
    settings: dict[str, object] = {"seed": plan.recipe.seed, "output": plan.recipe.output.of_images()}
    if plan.recipe.graded:
        settings["graded"] = True
    if plan.recipe.steady_fps:
        settings["frames"] = [
            s.frame and (s.frame.clip, s.frame.moment) for s in plan.scenes if s.sample.split == "test"
        ]
    conditions, raised = plan.renderer.describe()
    steps = [*conditions.values(), raised] if raised else list(conditions.values())
    scenes = (f"{scene.sha256}{scene.conditions}" for scene in plan.scenes if scene.sample.split == "test")
    return 1 + 1_000_000 * (derive_seed(str(settings), str(steps), *scenes, *_test_depth(plan)) % 2000)  # in 32 bits


def _test_depth(plan: BuildPlan) -> list[str]:
    """What the test images' depth depends on, and not where the maps lie. Nothing if none of them uses depth."""
    photos = [scene.photo for scene in plan.scenes if scene.photo and scene.sample.split == "test"]
    if not (plan.depth and photos):
        return []
    settings = plan.recipe.depth.model_dump_json(exclude=CHOICE_OF_SOURCE)
    return [settings, *(plan.depth.fingerprint(photo).decode() for photo in photos)]


def write_data_files(root: Path, plan: BuildPlan) -> None:
    subsets = list(plan.subsets())
    folders = split_folders(root, [split for split, _, _ in subsets])
    plan.yolo.write_config(root / "data.yaml", folders)
    for split, condition, _ in subsets:
        if split == "test":
            tested = f"images/test/{condition}"
            heading = f"# Not for training: val and test both name the test images of '{condition}', for `yolo val`.\n"
            config = {**folders, "val": tested, "test": tested}
            plan.yolo.write_config(root / f"data_{condition}.yaml", config, heading)
