"""The results as grids of text, which every output format lays out in its own way."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from weathersyn.reports.counterparts import Counterparts, counterparts

Json = dict[str, Any]
METRICS = {"map50": "mAP50", "map": "mAP50-95"}
TRAINED_MARK, NOISE_MARK = "†", "≈"
LEGEND = f"Scores are percentages, with 95% intervals. {TRAINED_MARK} marks weather that the model was trained on."
VISIBILITY = (
    "The share of the objects found, at IoU 0.5 and each model's threshold, by how much of their contrast the "
    "synthetic weather left. Under 5%, an object counts as invisible."
)
HEAT = (
    "The percentage of the heat that lies inside the true boxes. Chance is the percentage of the area that they cover. "
    "With ten scenes or more there is a 95% interval, and shuffled: what the same boxes get of the other scenes' heat. "
    "A share no higher than that comes from where objects usually stand, not from seeing them."
)
COUNTERPARTS = (
    "Conditions are paired by the weather in their names. Real photos show other scenes, so a gap between the scores "
    "comes from the scenes as well as from the weather."
)
_MEANS = {"synthetic": "synthetic mean (mPC)", "relative": "share of clear (rPC)", "real": "real mean"}


class Cell(NamedTuple):
    value: str
    interval: str = ""
    share: float | None = None
    """From 0 to 1, for shading."""

    def __str__(self) -> str:
        return f"{self.value} [{self.interval}]" if self.interval else self.value


class Grid(NamedTuple):
    corner: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    images: Sequence[int | None] = ()
    """For each column, its number of test images. It is empty where the columns are not conditions."""

    def all_rows(self) -> list[tuple[str, list[Cell]]]:
        """List the rows, followed by one with the numbers of images if the grid has those."""
        if not self.images:
            return self.rows
        return [*self.rows, ("images", [Cell("-" if count is None else f"{count:,}") for count in self.images])]

    def transposed(self, corner: str) -> "Grid":
        names, cells = zip(*self.all_rows(), strict=True)
        return Grid(corner, list(names), list(zip(self.columns, map(list, zip(*cells, strict=True)), strict=True)))

    def as_text(self) -> tuple[list[str], list[list[str]]]:
        return [self.corner, *self.columns], [[name, *map(str, cells)] for name, cells in self.all_rows()]


def cell(scores: Json | None, key: str, *, shaded: bool = False) -> Cell:
    """A difference gets its sign, and a mark if it is within noise."""
    if not scores or scores.get(key) is None:
        return Cell("-")
    form = "+.1f" if f"{key}_within_noise" in scores else ".1f"
    marks = TRAINED_MARK if scores.get("trained_on") else ""
    if scores.get(f"{key}_within_noise"):
        marks += f" {NOISE_MARK}"
    interval = ", ".join(format(100 * end, form) for end in scores[f"{key}_ci"] or ())
    return Cell(format(100 * scores[key], form) + marks, interval, scores[key] if shaded else None)


def label(results: Json, condition: str) -> str:
    return f"{condition} (real)" if results["conditions"][condition]["real"] else condition


def _columns(results: Json, means: Json) -> list[tuple[str, str, str]]:
    """Title, section and key of each column: synthetic conditions and their mean, then the real ones and theirs."""
    columns = []
    for real, pools in ((False, ("synthetic", "relative")), (True, ("real",))):
        names = [name for name, facts in results["conditions"].items() if facts["real"] == real]
        columns += [(label(results, name), "conditions", name) for name in names]
        columns += [(_MEANS[pool], "means", pool) for pool in pools if pool in means and len(names) > 1]
    return columns


def _images(results: Json, conditions: Iterable[str]) -> list[int]:
    return [results["conditions"][name]["images"] for name in conditions]


def _of_conditions(results: Json, corner: str, rows: list[tuple[str, list[Cell]]]) -> Grid:
    """Make a grid with a column for every condition."""
    names = results["conditions"]
    return Grid(corner, [label(results, name) for name in names], rows, _images(results, names))


def _of_columns(
    results: Json, corner: str, columns: list[tuple[str, str, str]], rows: list[tuple[str, list[Cell]]]
) -> Grid:
    images = [results[part][key]["images"] if part == "conditions" else None for _, part, key in columns]
    return Grid(corner, [title for title, _, _ in columns], rows, images)


def _titled(name: str, model: Json) -> str:
    return f"{name} (cut at confidence {cut:g})" if (cut := model.get("confidence_cut")) else name


def by_benchmark(results: Json) -> Grid | None:
    """Each benchmark's headline: its miss rate of reasonable pedestrians, or its mAP."""
    rows = []
    for name, model in results["models"].items():
        conditions = model["conditions"].values()
        headlines = [
            ("miss_rate", f"{key}_reasonable", f"{key} reasonable, miss rate")
            for key in ("caltech", "citypersons", "ecp")
        ]
        for section, key, title in (*headlines, ("voc", "map07", "VOC 2007, mAP"), ("voc", "map", "VOC 2010, mAP")):
            # Earlier releases gave every benchmark's name to any dataset.
            if "averaged_classes" in results and any(key in own[section] for own in conditions):
                rows.append((f"{name}: {title}", [cell(own[section], key) for own in conditions]))
    return _of_conditions(results, "Benchmark", rows) if rows else None


def by_weather(results: Json, metric: str) -> Grid:
    return _scores(results, metric, _columns(results, next(iter(results["models"].values()))["means"]))


def real_beside_synthetic(results: Json) -> list[tuple[Counterparts, Grid]]:
    """Give the mAP50 in each weather that is both synthetic and real, after that in clear weather."""
    clear = [results["clear"]] if results["clear"] else []
    grids = []
    for group in counterparts(results):
        columns = [(label(results, name), "conditions", name) for name in (*clear, *group.synthetic, *group.real)]
        grids.append((group, _scores(results, "map50", columns)))
    return grids


def _scores(results: Json, metric: str, columns: list[tuple[str, str, str]]) -> Grid:
    rows = [
        (
            _titled(name, model),
            [cell(model[part][key], metric, shaded=part == "conditions") for _, part, key in columns],
        )
        for name, model in results["models"].items()
    ]
    return _of_columns(results, METRICS[metric], columns, rows)


def differences(results: Json) -> Grid | None:
    if not results["comparisons"]:
        return None
    columns = _columns(results, results["comparisons"][0]["means"])
    rows = [
        (f"{pair['first']} minus {pair['second']}", [cell(pair[part][key], "map50") for _, part, key in columns])
        for pair in results["comparisons"]
    ]
    return _of_columns(results, "mAP50", columns, rows)


def drops(results: Json) -> Grid | None:
    models = results["models"]
    names = [name for name, scores in next(iter(models.values()))["conditions"].items() if "drop" in scores]
    rows = [
        (name, [cell(model["conditions"][key]["drop"], "map50") for key in names]) for name, model in models.items()
    ]
    return Grid("mAP50 lost", names, rows, _images(results, names)) if names else None


def gaps(results: Json) -> Grid | None:
    """Give the mAP50 by which each other condition, and their mean, lies under a real baseline."""

    def gap(model: Json, part: str, key: str) -> Json | None:
        scores: Json = model["means"] if part == "means" else model[part][key]
        return scores.get("gap")

    models = results["models"]
    first = next(iter(models.values()))
    columns = [column for column in _columns(results, first["means"]) if gap(first, *column[1:])]
    rows = [
        (name, [cell(gap(model, part, key), "map50") for _, part, key in columns]) for name, model in models.items()
    ]
    return _of_columns(results, f"mAP50 under {results['clear']}, unpaired", columns, rows) if columns else None


def _pooled_visibility(results: Json) -> Grid | None:
    """Pooled over the synthetic weathers. Every model has the same objects in a band."""
    pooled = {name: model["means"].get("synthetic", {}).get("visibility") for name, model in results["models"].items()}
    if not all(pooled.values()):
        return None
    boxes = {band: own["boxes"] for band, own in next(iter(pooled.values())).items() if own["boxes"]}
    rows = [
        (title, [cell(bands[band], key, shaded=key == "recall") for band in boxes])
        for name, bands in pooled.items()
        for key, title in (("recall", name), ("clear_recall", f"{name}, the same objects in clear weather"))
        if key == "recall" or results["clear"]
    ]
    return Grid("Recall by contrast left", [f"{band} (n = {count:,})" for band, count in boxes.items()], rows)


def _visibility_by_weather(name: str, model: Json) -> Grid | None:
    """None for a single weather, which the pooled table shows already."""
    measured = {key: own["visibility"] for key, own in model["conditions"].items() if "visibility" in own}
    if len(measured) < 2:
        return None

    def counted(own: Json) -> Cell:
        plain = cell(own, "recall", shaded=True)
        return plain._replace(interval=f"{plain.interval}; n = {own['boxes']:,}") if own["boxes"] else plain

    bands = [band for band, own in model["means"]["synthetic"]["visibility"].items() if own["boxes"]]
    return Grid(name, bands, [(key, [counted(own[band]) for band in bands]) for key, own in measured.items()])


def visibility(results: Json) -> list[Grid]:
    grids = _pooled_visibility(results), *(_visibility_by_weather(*entry) for entry in results["models"].items())
    return [grid for grid in grids if grid]


def heat(results: Json) -> Grid | None:
    """Also of the content of explanation.json, which has the same keys."""

    def with_controls(own: Json | None) -> Cell:
        share = cell(own, "share", shaded=True)
        controls = [f"{key} {cell(own, key).value}" for key in ("chance", "shuffled") if own and own[key] is not None]
        return share._replace(interval="; ".join(filter(None, [share.interval, *controls])))

    shares = {name: [own.get("heat") for own in one["conditions"].values()] for name, one in results["models"].items()}
    rows = [(name, list(map(with_controls, own))) for name, own in shares.items() if any(own)]
    return Grid("Heat in boxes", [label(results, name) for name in results["conditions"]], rows) if rows else None


def details(results: Json, model: Json) -> dict[str, Grid]:
    """One model's other scores, by title. Rows without any value are left out."""
    conditions = model["conditions"]

    def grid(corner: str, rows: dict[str, list[Cell]]) -> Grid:
        filled = [(name, cells) for name, cells in rows.items() if any(one.value != "-" for one in cells)]
        return _of_conditions(results, corner, filled)

    def part(section: str, names: Any, metric: str) -> dict[str, list[Cell]]:
        return {
            name: [cell(own[section].get(name), metric, shaded=True) for own in conditions.values()] for name in names
        }

    titles = METRICS | {"ap60": "AP60", "ap75": "AP75", "precision": "precision", "recall": "recall", "f1": "F1"}
    titles["lamr"] = "log-average miss rate"
    subsets = dict.fromkeys(key for own in conditions.values() for key in own["miss_rate"] if not key.endswith("_ci"))
    grids = {
        "All metrics": grid(
            "", {title: [cell(own, key) for own in conditions.values()] for key, title in titles.items()}
        ),
        "Over all of each condition's own classes": grid(
            "",
            {
                title: [cell(own["all_classes"], key) for own in conditions.values()]
                for key, title in METRICS.items()
                if any(own.get("all_classes", own)[key] != own[key] for own in conditions.values())
            },
        ),
        "By class": grid("AP50", part("classes", results["classes"], "map50")),
        "By object size": grid("mAP50", part("sizes", ("small", "medium", "large"), "map50")),
        f"Log-average miss rate of {', '.join(results['miss_rate_classes'])}, where lower is better": grid(
            "subset",
            {key.replace("_", " "): [cell(own["miss_rate"], key) for own in conditions.values()] for key in subsets},
        ),
    }
    return {title: one for title, one in grids.items() if one.rows}


def model_facts(results: Json) -> Grid:
    forms = {"parameters": ",", "gflops": ".1f", "size_mb": ".1f", "fps": ".1f", "imgsz": "", "device": ""}
    rows = [
        (
            name,
            [Cell("-" if model[key] is None else format(model[key], form)) for key, form in forms.items()]
            + [Cell(f"{model['threshold']:.2f} ({model['threshold_from']})")],
        )
        for name, model in results["models"].items()
    ]
    return Grid("Model", ["Parameters", "GFLOPs", "MB", "FPS", "Size", "Ran on", "Threshold"], rows)
