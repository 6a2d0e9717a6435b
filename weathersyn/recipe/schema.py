"""Everything that a recipe can say."""

import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from weathersyn._utils import notebook
from weathersyn._utils.settings import RecipePath, Settings
from weathersyn.datasets.manifest import FORMAT_VERSION
from weathersyn.datasets.model import SPLITS, Split
from weathersyn.depth.settings import Depth, upgraded_depth
from weathersyn.effects import Compose, Step
from weathersyn.effects.contrast import THRESHOLD
from weathersyn.errors import unknown
from weathersyn.recipe.steps import dump_step, parse_steps, with_plugins
from weathersyn.recipe.study import Evaluation, StudyModel, Training

_NAME = re.compile(r"[^\W_]+([_.+-][^\W_]+)*")
_MAX_NAME_BYTES = 64


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise ValueError(
            f"{name!r} becomes part of file names: expected up to {_MAX_NAME_BYTES} letters and digits, "
            "joined by single _ . + or - signs"
        )
    if name.casefold() in ("images", "labels"):
        raise ValueError(f"'{name}' would mislead YOLO tools, which look for a folder of that name")
    return name


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


Item = TypeVar("Item")
OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]
Name = Annotated[str, BeforeValidator(_as_text), AfterValidator(_check_name)]
ClassName = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Where = dict[str, Annotated[OneOrMore[bool | int | float | str], Field(min_length=1)]]


def _check_total(shares: dict[Any, float]) -> dict[Any, float]:
    if abs(sum(shares.values()) - 1) > 0.011:  # three times 0.33 will do
        raise ValueError(f"expected shares that add up to 1, got {sum(shares.values()):g}")
    return shares


class Shares(Settings):
    """The share of the images that each split gets."""

    train: Share = 0
    val: Share = 0
    test: Share = 0

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        _check_total(self.by_split())
        return self

    def by_split(self) -> dict[Split, float]:
        return {split: getattr(self, split) for split in SPLITS}


class Source(Settings):
    """A dataset on disk."""

    path: RecipePath | None = None
    """A folder, label file or zip, from the recipe's folder. If left out, the dataset on the command line."""
    format: str | None = None
    images: RecipePath | None = None
    frame_step: Count | None = None
    """In place of the recipe's."""
    where: Where = {}
    """Keep only the images with these attribute values."""


class ExtraSource(Source):
    """A dataset that is built together with the one on the command line."""

    path: RecipePath
    split: Split | None = None
    """Put all of it into this split."""
    background: bool = False
    """Its images have no labels because they hold no objects."""


class RealWeather(Source):
    """A test condition of photos that were taken in the weather."""

    real: Literal[True] = True
    """Always so. It lets a condition be real without any other key."""


def _parse_condition(given: Any, info: ValidationInfo) -> Step | RealWeather:
    if isinstance(given, Step | RealWeather):
        return given
    if isinstance(given, dict) and given.keys() & {"source", *RealWeather.model_fields}:
        return RealWeather.model_validate(given, context=info.context)
    return Compose(parse_steps([] if given is None else given, with_plugins(info.data.get("effect_files", ()))))


def _dump_condition(condition: Step | RealWeather) -> Any:
    if isinstance(condition, RealWeather):
        return condition.model_dump(mode="json")
    if isinstance(condition, Compose) and condition.probability == 1:
        return list(map(dump_step, condition.steps))
    return [dump_step(condition)]


Condition = Annotated[Step | RealWeather, PlainValidator(_parse_condition), PlainSerializer(_dump_condition)]


class SplitConditions(Settings):
    """The conditions of each split. A list gives every image each of them; shares give every image one."""

    train: tuple[Name, ...] | dict[Name, Share] | None = None
    val: tuple[Name, ...] | dict[Name, Share] | None = None
    test: tuple[Name, ...] | None = None
    """Always a list, so that every condition has the same scenes."""

    @field_validator("train", "val", "test", mode="before")
    @classmethod
    def _check_form(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict) and info.field_name == "test":
            raise ValueError("expected a list: with shares, the test conditions would have different scenes")
        return [given] if isinstance(given, str) else given

    @field_validator("train", "val", "test")
    @classmethod
    def _check_content(cls, given: Any) -> Any:
        if given is not None and (not given or len(set(given)) < len(given)):
            raise ValueError("expected one or more conditions, each once")
        return _check_total(given) if isinstance(given, dict) else given


class Filter(Settings):
    """Which source images to use."""

    with_class: OneOrMore[ClassName] = ()
    """Keep only the images that hold one of these classes, as named after `classes` is applied."""
    where: Where = {}
    """Keep only the images of the command line's source with these attribute values, such as `timeofday: night`."""
    max_images: Count | None = None
    """Keep at most this many, drawn by the seed. Real conditions do not count."""


class GroupBy(Settings):
    """Which images are related, and so share a split, in place of the sequences that are named or found."""

    pattern: re.Pattern[str] | None = None
    """A regular expression on the image's path. Images with the same first group, or else match, are related."""
    attribute: str | None = None
    """Images with the same value of this attribute, such as `city`, are related."""


class Output(Settings):
    """How images and labels are written."""

    format: Literal["jpg", "png"] = "jpg"
    quality: Annotated[int, Field(ge=1, le=100)] = 95
    """Of JPEG files."""
    max_size: Count | None = None
    """Shrink images to this long side, before any weather."""
    voc: bool = False
    """Also write Pascal VOC labels."""
    yolo_task: Literal["detect", "segment", "pose", "obb"] | None = None
    """What the YOLO labels hold. If left out, the task that keeps the shapes of the most objects."""

    def of_images(self) -> dict[str, Any]:
        """The settings that go into the hashes of images. The task counts only once it is settled."""
        return self.model_dump(exclude={"yolo_task"})


class Schedule(Settings):
    """How `train --weather` uses this recipe."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.35
    """Of the training images that get weather."""
    start: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share of the epochs that pass before it starts."""


class Recipe(Settings):
    """What to build from a labelled dataset."""

    description: str = ""
    seed: int = 0
    effect_files: OneOrMore[RecipePath] = ()
    """Python files with effects of your own. Loading the recipe runs them."""
    conditions: Annotated[dict[Name, Condition], Field(min_length=1)]
    """For each name, a list of steps, or a dataset of real weather for the test split."""
    graded: bool = False
    """Whether conditions such as fog_1 and fog_2 are levels of one weather, and so get the same random draws."""
    steady_fps: Annotated[float, Field(gt=0, le=10_000)] | None = None
    """The frame rate of the dataset's sequences. With it, each gets one weather that runs through its frames."""
    split: Shares | None = None
    """Draw the splits again in these shares. If left out, the source's own are kept."""
    default_split: Shares = Shares(train=0.7, val=0.1, test=0.2)
    """The shares for a source that has no splits, when `split` is left out."""
    group_by: GroupBy | None = None
    split_conditions: SplitConditions = SplitConditions()
    """If left out for a split, it gets every condition."""
    max_test_images: Count | None = None
    """At most this many scenes in each synthetic test condition."""
    classes: Annotated[dict[ClassName, OneOrMore[ClassName]], Field(min_length=1)] | None = None
    """Each class to write, and the source's names for it. Other classes are dropped. If left out, all are kept."""
    ignore: dict[ClassName, OneOrMore[ClassName]] = {}
    """For a class, the source's classes that become its ignore regions."""
    optional_classes: OneOrMore[ClassName] = ()
    """Names under `classes` and `ignore` that the sources may lack. Any other that they lack is an error."""
    ignore_where: Where = {"difficult": (True,)}
    """Boxes with any of these attribute values become ignore regions."""
    filter: Filter = Filter()
    frame_step: Count = 1
    """Keep every n-th frame of a video."""
    sources: dict[Name, ExtraSource] = {}
    depth: Depth = Depth()
    min_contrast: Share = THRESHOLD
    """In the train split, a box with less of its contrast left becomes an ignore region. 0 keeps every box."""
    output: Output = Output()
    schedule: Schedule = Schedule()
    models: dict[Name, StudyModel] = {}
    """What `run` trains and scores."""
    training: Training = Training()
    """For every model that `run` trains."""
    evaluation: Evaluation = Evaluation()
    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    built_with: dict[str, str] = {}
    """A built dataset records library and effect versions here. They have no effect on a build."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, given: Any) -> Any:
        return given | {"depth": upgraded_depth(given)} if isinstance(given, dict) and "depth" in given else given

    @field_validator("classes", mode="before")
    @classmethod
    def _list_keeps_names(cls, given: Any) -> Any:
        return dict.fromkeys(given, ()) if isinstance(given, list) and all(type(n) is str for n in given) else given

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        _refuse_repeats("conditions and sources", [*self.conditions, *self.sources])
        for split in SPLITS:
            for name in getattr(self.split_conditions, split) or ():
                if name not in self.conditions:
                    raise ValueError(f"split_conditions.{split}: {unknown('condition', name, self.conditions)}")
                if split != "test" and name in self.real_conditions:
                    raise ValueError(f"split_conditions.{split}: '{name}' is real weather, which is for testing only")
        if self.ignore and not self.classes:
            raise ValueError("ignore: needs 'classes' as well")
        if self.classes:
            mapped = [name for new, names in self.classes.items() for name in {n.casefold() for n in (new, *names)}]
            ignored = [name for names in self.ignore.values() for name in {n.casefold() for n in names}]
            _refuse_repeats("classes and ignore", mapped + ignored)
            for key, names in (("ignore", self.ignore), ("filter.with_class", self.filter.with_class)):
                for name in names:
                    if name not in self.classes:
                        raise ValueError(f"{key}: {unknown('class', name, self.classes)}")
        return self

    def _repr_html_(self) -> str:
        return notebook.paragraphs(self.description) + notebook.table(["Condition", "Made by"], self.made_by().items())

    def made_by(self) -> dict[str, str]:
        """For each condition, in words."""
        return {
            name: ", ".join(effect.name for effect in step.effects()) or "no weather"
            for name, step in self.synthetic_conditions.items()
        } | dict.fromkeys(self.real_conditions, "real weather, from a dataset of its own")

    @property
    def synthetic_conditions(self) -> dict[str, Step]:
        return {name: step for name, step in self.conditions.items() if isinstance(step, Step)}

    @property
    def depth_conditions(self) -> set[str]:
        """Those with an effect that uses depth."""
        steps = self.synthetic_conditions.items()
        return {name for name, step in steps if step.needs_depth()}

    @property
    def real_conditions(self) -> dict[str, RealWeather]:
        return {name: source for name, source in self.conditions.items() if isinstance(source, RealWeather)}


def _refuse_repeats(key: str, names: list[str]) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise ValueError(f"{key}: '{name}' is used twice (letter case does not count)")
        seen.add(name.casefold())
