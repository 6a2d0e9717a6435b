"""What a recipe says about models: how each is trained or where it is found, and how they are scored."""

from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from weathersyn._utils.settings import Settings


class Training(Settings):
    """The arguments of `train`. Paths start at the working directory."""

    preset: str | None = None
    weights: str | None = None
    """A checkpoint, a run's folder, 'coco', or the name of an earlier model of this recipe."""
    weather: str | None = None
    """A recipe whose weather is drawn while training."""
    weather_share: float | None = None
    weather_start: int | None = None
    settings: dict[str, Any] = {}
    """Ultralytics' settings, such as epochs, imgsz and freeze."""


class StudyModel(Training):
    """One model of a study: one to train, one that is trained already, or its results."""

    model: str | None = None
    """What to train, as for `train --model`."""
    ablation: str | None = None
    """A row of that network's ablation table."""
    options: dict[str, Any] = {}
    trained: str | None = None
    """What to score as it is, as for `eval --model`."""
    predictions: str | None = None
    """A COCO results file."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return {"model": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.model, self.trained, self.predictions)) != 1:
            raise ValueError("expected exactly one of 'model', 'trained' and 'predictions'")
        if not self.model and (idle := self.model_dump(exclude_defaults=True).keys() - {"trained", "predictions"}):
            raise ValueError(f"'{min(idle)}' applies only to a 'model' that is trained here")
        return self

    @model_serializer(mode="wrap")
    def _as_given(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """`weather: null` turns the shared weather off, so it must stay apart from a key that was left out."""
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}

    def over(self, shared: Training) -> Self:
        """With the shared training for whatever this one does not set."""
        return self.model_copy(
            update=shared.model_dump() | self.model_dump() | {"settings": shared.settings | self.settings}
        )


class Evaluation(Settings):
    """The arguments of `eval`."""

    class_map: dict[str, str | list[str]] = {}
    """For a model's class, the dataset's class or classes that it stands for."""
    classes: list[str] = []
    """Score only these."""
    benchmarks: list[Literal["caltech", "citypersons", "ecp", "voc"]] = []
    """Whose rules to apply besides the dataset's own."""
