"""A network's options, and the rows that they lead to."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from weathersyn._utils.settings import Settings

Maps = dict[int, int]
"""Feature maps: from a stride to the index of the row that gives it."""


class Plan:
    """Rows of (from, repeats, block, arguments), each with a role.

    A role names a row's job, whatever its index and whichever block does it. Weights move between rows of one role.
    """

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self.roles: list[str] = []
        self._backbone_length = 0

    def add(self, role: str, block: str, *arguments: Any, source: int | list[int] = -1, repeats: int = 1) -> int:
        """Append a row that reads the rows `source`, by default the previous one, and return its index."""
        if role in self.roles:
            raise ValueError(f"two rows have the role '{role}'")
        index = len(self.rows)

        def relative(row: int) -> int:  # the network keeps every output that is named by its index
            return -1 if row == index - 1 else row

        reads = relative(source) if isinstance(source, int) else [relative(row) for row in source]
        self.rows.append([reads, repeats, block, list(arguments)])
        self.roles.append(role)
        return index

    def end_backbone(self) -> None:
        self._backbone_length = len(self.rows)

    def detect(self, maps: Maps, *arguments: Any) -> None:
        self.add("detect", "Detect", "nc", *arguments)
        self.rows[-1][0] = [maps[stride] for stride in sorted(maps)]

    def describe(self) -> dict[str, Any]:
        return {
            "nc": 80,
            "channels": 3,
            "backbone": self.rows[: self._backbone_length],
            "head": self.rows[self._backbone_length :],
            "roles": self.roles,
        }


class Layout(Settings):
    """A network, whose fields are its options. The defaults give the paper's full model."""

    name: ClassVar[str]
    ablations: ClassVar[Mapping[str, Mapping[str, Any]]]
    """The options of each row in the paper's ablation tables."""

    @abstractmethod
    def lay_out(self, plan: Plan) -> None:
        """Add the backbone, the neck and the head to `plan`."""

    def describe(self) -> dict[str, Any]:
        """The plain data from which `Network` is built. Its 80 classes give way to a dataset's."""
        plan = Plan()
        self.lay_out(plan)
        return plan.describe() | {"weathersyn": {"name": self.name, "options": self.model_dump(mode="json")}}


def rows_of(description: Mapping[str, Any]) -> list[list[Any]]:
    return [*description["backbone"], *description["head"]]
