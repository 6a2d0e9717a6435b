"""The `apply` command."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from weathersyn._utils.extras import require
from weathersyn._utils.output import drafting
from weathersyn._utils.parallel import keep_freed_frames, map_in_order
from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.applying.choice import chosen_weather
from weathersyn.applying.files import is_video, pair_files
from weathersyn.datasets.discovery.reading import Location
from weathersyn.datasets.images import ImageError, encode, file_sha256, load, read_header
from weathersyn.datasets.model import Sample
from weathersyn.depth.choice import DepthChoice
from weathersyn.depth.model import DepthModel
from weathersyn.depth.photo import Photo
from weathersyn.depth.source import DepthSource
from weathersyn.depth.view import Moment, View
from weathersyn.effects import EFFECTS, Compose, Step
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import Overrides
from weathersyn.render import Renderer, Scene, family_of


@dataclass
class Applied:
    out: Path
    images: int = 0
    videos: int = 0
    frames: int = 0
    """Of all the videos."""
    failed: list[str] = field(default_factory=list)
    """The files of a folder that could not be weathered, each with its reason."""
    notes: list[str] = field(default_factory=list)


def apply(
    weather: str | Step,
    source: Location,
    out: Location,
    *,
    overrides: Overrides = (),
    seed: int | None = None,
    depth: DepthChoice | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Applied:
    """Weather a photo, a video, or every photo and video in a folder, and write the result to `out`.

    `weather` is an effect, an effect's name, or "RECIPE:CONDITION". With an effect, `overrides` such as
    "visibility_m=60" set its parameters; they also take a recipe's keys, such as "depth.horizon=0.3". `depth` is as for
    `load_recipe`. A single photo gets the pixels that the effect gives for `seed`. `overwrite` replaces existing files.
    """
    source, out = Path(source).expanduser(), Path(out).expanduser()
    recipe, condition = chosen_weather(weather, overrides, depth)
    step, result = recipe.synthetic_conditions[condition], Applied(out)
    if isinstance(step, Compose) and (isinstance(weather, Step) or weather in EFFECTS):
        [step] = step.steps  # by itself, so that the seed means what it does in Python
    jobs = pair_files(source, out, overwrite, result.notes)
    if not source.is_dir():
        [(_, result.out)] = jobs.values()
    videos = {name: job for name, job in jobs.items() if is_video(name)}
    if videos:
        require("av", extra="video")
        if recipe.depth.maps and step.needs_depth():
            raise WeathersynError(
                f"{source}: a video cannot use a folder of depth maps. Use `depth='model'`, or neither"
            )
    keep_freed_frames()
    seed, is_folder = recipe.seed if seed is None else seed, source.is_dir()
    renderer = Renderer({condition: step}, seeding="given")

    def seed_of(name: str) -> int:
        """The levels of a graded recipe share it."""
        return derive_seed(seed, name, family_of(condition)) if is_folder else seed

    def failure(error: WeathersynError) -> None:
        if not is_folder:
            raise error
        result.failed.append(str(error))

    photos = []
    for name in sorted(jobs.keys() - videos.keys()):
        try:
            width, height, orientation, *_ = read_header(str(jobs[name][0]))
        except ImageError as error:
            failure(WeathersynError(f"{jobs[name][0]}: {error}"))
            continue
        sample = Sample(name, str(jobs[name][0]), width, height, [], orientation=orientation)
        photos.append(Photo(name, file_sha256(sample) if recipe.depth.folders or recipe.depth.model else "", sample))
    if step.needs_depth():
        depth_source, photos = DepthSource.prepare(recipe.depth, photos, workers=workers, progress=progress)
        renderer = replace(renderer, depth=depth_source)

    def write(photo: Photo) -> WeathersynError | None:
        path, target = jobs[photo.name]
        try:
            weathered, _ = renderer.render(renderer.scene(load(photo.sample), seed_of(photo.name), photo), condition)
            suffix = target.suffix.lower().replace(".jpeg", ".jpg").replace(".jfif", ".jpg")
            data = encode(weathered, suffix, recipe.output.quality)
        except ImageError as error:
            return WeathersynError(f"{path}: {error}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with drafting(target) as file:
            file.write(data.data)
        return None

    label = "weathering" if progress and len(photos) > 1 else None
    for fault in map_in_order(write, photos, workers=workers, progress=label):
        result.images += fault is None
        if fault:
            failure(fault)
    for name, (path, target) in videos.items():
        from weathersyn.applying.video import weather_video

        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            frames, notes = weather_video(path, target, _steady(renderer, condition, seed_of(name)), workers, progress)
        except WeathersynError as error:
            failure(error)
            continue
        result.videos, result.frames, result.notes = result.videos + 1, result.frames + frames, result.notes + notes
    return result


def _steady(renderer: Renderer, condition: str, seed: int) -> Callable[[Pixels, Moment], Callable[[], Pixels]]:
    """One draw for all the frames of a video, on a scene that follows them."""
    if not renderer.depth:
        return lambda image, moment: lambda: renderer.render(Scene(image, seed, View(moment=moment)), condition)[0]
    from weathersyn.depth.scene import scene_from
    from weathersyn.depth.steady import SceneTracker

    settings, tracker = renderer.depth.settings, SceneTracker()
    model = DepthModel.find(settings.model, settings.model_is_metric) if settings.model else None
    view_of = model and model.load()

    def weathering(image: Pixels, moment: Moment) -> Callable[[], Pixels]:
        view = View(settings.geometry)
        if model and view_of:
            view = (View.from_map if model.is_metric else View.from_relative)(view_of(image), settings.geometry)
        layout = tracker.follow(image, view, moment.seconds)

        def render() -> Pixels:
            found = replace(scene_from(layout, image, settings.geometry), moment=moment)
            return renderer.render(Scene(image, seed, found), condition)[0]

        return render

    return weathering
