"""The plan of a build: every image that will be written, with its name, split, condition and seed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from weathersyn._utils.caching import path_sha256
from weathersyn._utils.parallel import Workers
from weathersyn._utils.seeds import derive_seed
from weathersyn.builder.clips import ClipFrame, clip_frames
from weathersyn.builder.previous import PreviousBuild
from weathersyn.builder.sources import Origin, Sources
from weathersyn.builder.splits import relations_of, split_sources
from weathersyn.datasets.boxes import resized
from weathersyn.datasets.duplicates.fingerprints import survey
from weathersyn.datasets.duplicates.scene_records import SceneRecord
from weathersyn.datasets.duplicates.sequences import numbers_in
from weathersyn.datasets.formats import voc
from weathersyn.datasets.formats.yolo import YoloWriter
from weathersyn.datasets.images import fitted_size
from weathersyn.datasets.masks import mask_folders
from weathersyn.datasets.model import SPLITS, Attributes, Box, Dataset, Sample, Split, with_own_attributes
from weathersyn.datasets.paths import unique_stems
from weathersyn.datasets.selection import keep_images
from weathersyn.depth.photo import Photo
from weathersyn.depth.source import DepthSource
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Recipe
from weathersyn.render import Renderer


class PlannedScene(Struct, gc=False):
    """One source image, at the size at which it is written, and the conditions that it gets."""

    sample: Sample
    origin: Origin
    sha256: str
    stem: str
    conditions: tuple[str, ...]
    mask_hashes: tuple[str, ...] = ()
    photo: Photo | None = None
    """Only if one of its conditions uses depth."""
    frame: ClipFrame | None = None
    """Only in a sequence, if the recipe asks for steady weather."""
    contrast: bytes = b""
    """Once it is rendered: for each synthetic condition in turn, the percent that each box has left."""

    def file(self, condition: str, suffix: str) -> str:
        """The name is unique across the dataset, since no condition's name has a double underscore."""
        return f"images/{self.sample.split}/{condition}/{self.stem}__{condition}.{suffix}"

    def _percents(self, condition: str) -> Sequence[int | None]:
        count, place = len(self.sample.boxes), self.conditions.index(condition)
        return self.contrast[place * count : (place + 1) * count] if self.contrast else [None] * count

    def least_contrast(self, min_contrast: float) -> float:
        """Val and test keep every box, so that their conditions stay comparable."""
        return min_contrast if self.sample.split == "train" else 0

    def erased(self, condition: str, min_contrast: float) -> list[str]:
        """The classes of the boxes that become ignore regions."""
        least, pairs = self.least_contrast(min_contrast), zip(self.sample.boxes, self._percents(condition), strict=True)
        return [box.label for box, percent in pairs if is_erased(box, percent, least)]

    def copy(self, condition: str, suffix: str, min_contrast: float) -> Sample:
        """The labels of one written image. Its group keeps the copies together if they are ever split again."""
        source = self.sample
        ours = {"condition": condition, "real": self.origin.is_real, "scene": self.stem}
        # BDD100K has a `scene` of its own, such as "highway".
        attributes = with_own_attributes(source.attributes, ours, reserved=ours)
        name, group = self.file(condition, suffix), source.group or self.stem
        least, pairs = self.least_contrast(min_contrast), zip(source.boxes, self._percents(condition), strict=True)
        return replace(
            source, name=name, group=group, attributes=attributes, boxes=[weathered_box(*pair, least) for pair in pairs]
        )


class BuildPlan(Struct, frozen=True):
    recipe: Recipe
    dataset: Dataset
    scenes: list[PlannedScene]
    notes: list[str]
    records: list[SceneRecord]
    """Of every source image, also of those that are left out, since they relate the others."""
    yolo: YoloWriter
    mask_folders: dict[str, str]
    depth: DepthSource | None = None
    """None if no image gets an effect that uses it."""

    @property
    def folders(self) -> list[str]:
        """Those that hold a file for each image."""
        return ["images", "labels", *(["voc"] if self.recipe.output.voc else []), *self.mask_folders.values()]

    @property
    def renderer(self) -> Renderer:
        recipe, output = self.recipe, self.recipe.output
        stored_as = output.of_images(), output.voc and self.dataset.classes
        return Renderer(recipe.synthetic_conditions, recipe.seed, self.depth, stored_as=stored_as, graded=recipe.graded)

    def subsets(self) -> Iterator[tuple[Split, str, list[PlannedScene]]]:
        """The scenes of each split and condition that has any."""
        for split in SPLITS:
            in_split = [scene for scene in self.scenes if scene.sample.split == split]
            for condition in self.recipe.conditions:
                if scenes := [scene for scene in in_split if condition in scene.conditions]:
                    yield split, condition, scenes


def plan(recipe: Recipe, sources: Sources, previous: PreviousBuild, workers: Workers, progress: bool) -> BuildPlan:
    """Whatever was drawn for an image in the `previous` build stands, and only new images are drawn for."""
    readable, fingerprints = survey(sources.dataset, workers, progress)
    sources, origins = sources.with_dataset(readable), sources.origins
    _refuse_empty(sources)
    hashes = {sample.name: one.sha256 for sample, one in zip(readable.samples, fingerprints, strict=True)}
    placed = previous.find(hashes, readable.samples) if previous.splits_like(recipe) else {}
    relations = relations_of(sources, fingerprints, recipe)
    dataset, splits, notes = split_sources(sources, relations, recipe, {n: was.split for n, was in placed.items()})

    clips = {sample.name: sample.group for sample in dataset.samples if recipe.steady_fps}

    def place(name: str, purpose: str) -> tuple[int, list[int], str]:
        """The frames of a steady sequence stay together and in order, so that they get the same condition."""
        clip = clips.get(name)
        return derive_seed(recipe.seed, purpose, clip or name), numbers_in(name) if clip else [], name

    def drawn(split: Split, purpose: str) -> dict[str, tuple[str, ...]]:
        """The split's images in a seeded order, with their earlier conditions. Those that had some come first."""
        names = (s.name for s in dataset.samples if s.split == split and not origins[s.name].is_real)
        had = {name: was.conditions if (was := placed.get(name)) and was.split == split else () for name in names}
        return dict(sorted(had.items(), key=lambda item: (not item[1], place(item[0], purpose))))

    if limit := recipe.max_test_images:
        surplus = set(list(drawn("test", "max_test_images"))[limit:])
        keep_images(dataset, lambda sample: sample.name not in surplus, f"is beyond max_test_images of {limit}")
    conditions: dict[str, tuple[str, ...]] = {
        name: (str(origin.name),) for name, origin in origins.items() if origin.is_real
    }
    for split in SPLITS:
        conditions.update(
            _assign_conditions(recipe, split, drawn(split, "shares"), previous.assigns_like(recipe, split))
        )
    keep_images(dataset, lambda sample: bool(conditions[sample.name]), "is in a split without synthetic conditions")
    _refuse_empty(sources.with_dataset(dataset))
    for problem in dataset.problems[len(readable.problems) :]:
        problem.split, problem.sha256 = splits[problem.file], hashes[problem.file]

    stems = unique_stems(dataset.samples)
    scenes = [
        scene_of(sample, recipe, origins[sample.name], hashes[sample.name], stem, conditions[sample.name])
        for sample, stem in zip(dataset.samples, stems, strict=True)
    ]
    return plan_of(recipe, dataset, scenes, notes, zip(splits, relations.records, strict=True))


def plan_of(
    recipe: Recipe,
    dataset: Dataset,
    scenes: list[PlannedScene],
    notes: list[str],
    related: Iterable[tuple[str, SceneRecord]],
) -> BuildPlan:
    """Settles how the labels are written, and reports what the formats cannot hold of them.

    `related` has the name and the record of each source image.
    """
    written = replace(dataset, samples=[scene.sample for scene in scenes])
    yolo, folders = YoloWriter.for_dataset(written, recipe.output.yolo_task), mask_folders(written.samples)
    dataset = replace(dataset, problems=list(dataset.problems))
    for sample in written.samples:
        dataset.problems += [*yolo.losses(sample), *(voc.losses(sample) if recipe.output.voc else ())]
    notes = [*notes, *yolo.notes("output.yolo_task")]
    if folders:
        notes.append(f"Each copy has its mask images in {' and '.join(folders.values())}.")
    by_name = {scene.sample.name: scene for scene in scenes}
    records = [
        replace(record, stem=scene.stem, split=scene.sample.split)
        if (scene := by_name.get(name))
        else replace(record, split=None)
        for name, record in related
    ]
    return BuildPlan(recipe, dataset, scenes, notes, records, yolo, folders)


def scene_of(
    sample: Sample, recipe: Recipe, origin: Origin, sha256: str, stem: str, conditions: tuple[str, ...]
) -> PlannedScene:
    width, height = fitted_size(sample.width, sample.height, recipe.output.max_size)
    if (width, height) != (sample.width, sample.height):
        boxes = resized(sample.boxes, (sample.width, sample.height), (width, height))
        sample = replace(sample, width=width, height=height, boxes=boxes)
    mask_hashes = tuple(path_sha256(Path(mask.path)) for mask in (sample.masks or {}).values())
    return PlannedScene(sample, origin, sha256, stem, conditions, mask_hashes)


def with_clips(planned: BuildPlan) -> BuildPlan:
    """With each frame's place in its sequence, if the weather is to be steady. Depth comes first."""
    if not planned.recipe.steady_fps:
        return planned
    scenes = [scene for scene in planned.scenes if not scene.origin.is_real]
    photos = {scene.sample.name: scene.photo for scene in scenes if scene.photo}
    frames = clip_frames([scene.sample for scene in scenes], photos, planned.recipe.steady_fps)
    clips = len({frame.clip for frame in frames.values()})
    note = f"The weather is steady in {clips:,} sequence(s), with {len(frames):,} of the {len(scenes):,} images."
    return replace(
        planned,
        scenes=[replace(scene, frame=frames.get(scene.sample.name)) for scene in planned.scenes],
        notes=[*planned.notes, note],
    )


def with_depth(planned: BuildPlan, workers: Workers, progress: bool) -> BuildPlan:
    """With the depth of every scene that needs it prepared."""
    recipe, needing = planned.recipe, planned.recipe.depth_conditions
    photos = [
        Photo.of_source(scene.origin.name, scene.origin.path, scene.sha256, scene.sample, scene.sample.orientation)
        for scene in planned.scenes
        if needing.intersection(scene.conditions)
    ]
    if not photos:
        return planned
    depth, photos = DepthSource.prepare(recipe.depth, photos, workers=workers, progress=progress)
    by_name = {photo.sample.name: photo for photo in photos}
    return replace(
        planned,
        scenes=[replace(scene, photo=by_name.get(scene.sample.name)) for scene in planned.scenes],
        depth=depth,
    )


def _refuse_empty(sources: Sources) -> None:
    """Every source must add something, or a condition would silently be missing."""
    left = {sources.origins[sample.name].name for sample in sources.dataset.samples}
    for name in sources.sources:
        if name not in left:
            losses = (p for p in reversed(sources.dataset.problems) if p.images and p.file.startswith(name or ""))
            raise WeathersynError(f"no image of {name or 'the source'} is left to build. The last: {next(losses)}")


def _assign_conditions(
    recipe: Recipe, split: Split, had: dict[str, tuple[str, ...]], keep: bool
) -> Iterator[tuple[str, tuple[str, ...]]]:
    synthetic = recipe.synthetic_conditions
    chosen = getattr(recipe.split_conditions, split) or tuple(synthetic)
    if isinstance(chosen, tuple):
        every = tuple(condition for condition in synthetic if condition in chosen)
        yield from ((name, every) for name in had)
        return
    kept = {name: own for name, own in had.items() if keep and len(own) == 1 and own[0] in chosen}
    yield from kept.items()
    names, taken = [name for name in had if name not in kept], Counter(kept.values())
    lacking = [max(len(had) * share / sum(chosen.values()) - taken[name,], 0) for name, share in chosen.items()]
    weights = lacking if kept and names else list(chosen.values())
    ends = [round(len(names) * total / sum(weights)) for total in accumulate(weights)]
    for condition, start, end in zip(chosen, [0, *ends], ends, strict=False):
        yield from ((name, (condition,)) for name in names[start:end])


_OUR_KEYS = "contrast", "erased"


@cache
def _attributes(percent: int | None, erased: bool) -> Attributes:
    return ({} if percent is None else {"contrast": percent / 100}) | ({"erased": True} if erased else {})


def is_erased(box: Box, percent: int | None, least: float) -> bool:
    return percent is not None and percent / 100 < least and not box.ignore


def weathered_box(box: Box, percent: int | None, least: float) -> Box:
    """With its contrast, if that was measured, and as an ignore region if that is under `least`."""
    erased = is_erased(box, percent, least)
    ours = _attributes(percent, erased)
    attributes = with_own_attributes(box.attributes, ours, _OUR_KEYS) if box.attributes else ours
    return Box(
        box.label,
        box.x0,
        box.y0,
        box.x1,
        box.y1,
        box.ignore or erased,
        attributes or None,
        box.line,
        box.shape,
        box.area,
    )
