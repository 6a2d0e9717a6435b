"""An explanation, and its numbers as they are stored."""

from dataclasses import dataclass

from PIL import Image

from weathersyn._utils import notebook
from weathersyn.evaluation.explanation.explained_model import Detection
from weathersyn.evaluation.explanation.heat import Share
from weathersyn.evaluation.explanation.panels import Panel
from weathersyn.reports.tables import Json

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Explanation:
    sheet: Image.Image
    summary: Json
    """The content of explanation.json."""
    panels: list[Panel]

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary['method']} of {', '.join(self.summary['models'])}>"

    def _repr_png_(self) -> bytes:
        return notebook.png(self.sheet)


def describe(panel: Panel) -> Json:
    def detection(one: Detection) -> Json:
        return {"class": one.label, "score": one.score, "corners": one.corners.round(2).tolist()}

    inside = panel.inside
    return {
        "scene": panel.scene,
        "condition": panel.condition,
        "model": panel.model,
        "image": panel.sample.name,
        **(inside._asdict() if inside else dict.fromkeys(Share._fields)),
        "detections": list(map(detection, panel.detections)),
        **({"target": detection(panel.target), "fit": panel.fit} if panel.target else {}),
    }
