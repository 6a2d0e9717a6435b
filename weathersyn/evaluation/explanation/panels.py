"""Running a method on scenes: a panel for each scene, condition and model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from weathersyn._utils.parallel import progress_bar
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.explanation.eigencam import eigencam
from weathersyn.evaluation.explanation.explained_model import Detection, ExplainedModel
from weathersyn.evaluation.explanation.heat import Heat, Share, heat_size, share_inside
from weathersyn.evaluation.explanation.scenes import Scene, pixels_of


@dataclass(frozen=True)
class Panel:
    scene: str
    condition: str
    model: str
    sample: Sample
    detections: list[Detection]
    heat: Heat | None
    """None where the model does not find LIME's target at all."""
    target: Detection | None = None
    """The detection that LIME explains, with the score that this model gives it here."""
    fit: float | None = None

    @property
    def inside(self) -> Share | None:
        return None if self.heat is None else share_inside(self.heat, self.sample)


def eigencam_panels(
    models: list[ExplainedModel], scenes: list[Scene], least_score: float, progress: bool
) -> Iterator[Panel]:
    views = [(scene.name, *view) for scene in scenes for view in scene.views.items()]
    with progress_bar("EigenCAM" if progress else None, len(views)) as bar:
        for scene, condition, sample in views:
            image = pixels_of(sample)
            for one in models:
                rows, maps = one.detector.activations(image, one.layers)
                heat = eigencam(maps, one.detector.placement(image), one.relevant(rows), heat_size(image))
                yield Panel(scene, condition, one.name, sample, one.confident(rows, least_score), heat)
            bar.update()


def choose_target(
    models: list[ExplainedModel], scene: Scene, rank: int, point: Sequence[float] | None, least_score: float
) -> Detection | None:
    """One for the whole scene, so that its panels explain the same object: from the first that has it."""
    for sample in scene.views.values():
        if point and not (0 <= point[0] <= sample.width and 0 <= point[1] <= sample.height):
            size = f"{sample.width} x {sample.height}"
            raise WeathersynError(f"`at` {point[0]:g},{point[1]:g}: outside {scene.name}, which is {size} pixels")
        image = pixels_of(sample)
        for one in models:
            found = one.confident(one.detector.detect([image])[0], least_score)
            found = [d for d in found if not point or ((d.corners[:2] <= point) & (point <= d.corners[2:])).all()]
            if len(found) >= rank:
                return found[rank - 1]
    return None


def lime_panels(
    models: list[ExplainedModel],
    targets: list[tuple[Scene, Detection]],
    least_score: float,
    samples: int,
    seed: int,
    progress: bool,
) -> Iterator[Panel]:
    from weathersyn.evaluation.explanation.lime import lime  # scikit-image, which EigenCAM does without

    views = [(scene.name, target, *view) for scene, target in targets for view in scene.views.items()]
    with progress_bar("LIME" if progress else None, len(views) * len(models) * samples, "samples") as bar:
        for scene, target, condition, sample in views:
            image = pixels_of(sample)
            for one in models:
                [rows] = one.detector.detect([image])
                own, heat, fit = target._replace(score=one.score_of(target, rows)), None, None
                if own.score:
                    heat, fit = lime(one, image, target, samples, derive_seed(seed, "lime", scene), bar.update)
                else:
                    bar.update(samples)
                yield Panel(scene, condition, one.name, sample, one.confident(rows, least_score), heat, own, fit)
