"""Matching a model's classes with a dataset's, by name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from weathersyn.datasets.paths import fold
from weathersyn.errors import WeathersynError, listing, unknown
from weathersyn.scoring.tables import Ints

ClassMap = Mapping[str, str | Sequence[str]] | Sequence[str]


class ScoredClasses:
    """The classes that are scored, and which of them each name stands for."""

    def __init__(self, dataset: Sequence[str], class_map: ClassMap = (), only: Sequence[str] = ()) -> None:
        """Each rule of `class_map` is `THEIRS=OURS`. Several names on a side, with commas, are scored as one class."""
        self.dataset_classes = dataset
        self._scored_as = {fold(name): name for name in dataset}
        self._means: dict[str, str] = {}
        only = _listed(only)
        for rule, theirs, ours in rules_of(class_map):
            for name in ours:
                if fold(name) not in self._scored_as:
                    raise WeathersynError(f"`class_map` {rule}: {unknown('dataset class', name, dataset)}")
            joined = {self._scored_as[fold(name)] for name in ours}
            if len(joined) > 1:
                merged = "+".join(ours) if theirs[0] in set(self._scored_as.values()) - joined else theirs[0]
                self._scored_as = {key: merged if name in joined else name for key, name in self._scored_as.items()}
            self._means.update((fold(name), fold(ours[0])) for name in theirs)
        every = list(dict.fromkeys(self._scored_as.values()))
        for name in only:
            if fold(name) not in map(fold, every):
                raise WeathersynError(f"`classes`: {unknown('class', name, every)}")
        self.names = [name for name in every if not only or fold(name) in map(fold, only)]

    @property
    def mapped_names(self) -> list[str]:
        return list(self._means)

    @property
    def maps_ids(self) -> bool:
        return any(name.isdecimal() for name in self._means)

    def of_dataset(self, names: Iterable[str]) -> Ints:
        """The scored class of each, or -1."""
        index = {name: label for label, name in enumerate(self.names)}
        return np.array([index.get(self._scored_as.get(fold(name), ""), -1) for name in names], np.int64)

    def of_model(self, names: Iterable[str]) -> Ints:
        return self.of_dataset(self._means.get(fold(name), name) for name in names)

    def require(self, model: str, names: Sequence[str], needed: Iterable[int]) -> None:
        """A class that a model cannot name would score a silent zero."""
        if missing := [self.names[label] for label in sorted(set(needed) - set(self.of_model(names).tolist()))]:
            has = listing(names, 12)
            raise WeathersynError(
                f"{model} has no class for {', '.join(missing)}; its classes are {has}. Match them with "
                f"`class_map='MODEL_CLASS={missing[0]}'`, or score fewer with `classes`"
            )


def rules_of(class_map: ClassMap) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each rule as text, with the model's names in it and the dataset's."""
    if isinstance(class_map, Mapping):
        class_map = [f"{key}={','.join(_listed(value))}" for key, value in class_map.items()]
    for rule in _listed(class_map):
        theirs, ours = (_names(side) for side in rule.partition("=")[::2])
        if not (theirs and ours):
            raise WeathersynError(f"`class_map` {rule}: expected MODEL_CLASS=DATASET_CLASS, as in person=pedestrian")
        yield rule, theirs, ours


def _names(side: str) -> list[str]:
    return [name.strip() for name in side.split(",") if name.strip()]


def _listed(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given
