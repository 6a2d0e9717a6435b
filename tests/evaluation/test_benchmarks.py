"""A figure under a benchmark's name is that benchmark's figure, whatever the recipe."""

import json
import shutil

import numpy as np
import pytest

from tests.helpers import picture, put, recipe_of, voc_xml
from tests.scoring import scripts
from weathersyn import WeathersynError, build, convert, evaluate, read_dataset
from weathersyn.datasets.paths import stem_of

SIZE = 480, 256
RECIPES = {
    "own classes": [],
    "others dropped": ["classes={walker: [pedestrian]}"],
    "riders merged": ["classes={walker: [pedestrian, rider]}"],
    "riders ignored": ["classes=[pedestrian]", "ignore={pedestrian: [rider]}", "ignore_where={occluded: true}"],
    "shrunk": ["output.max_size=240"],
}
every_recipe = pytest.mark.parametrize("recipe", RECIPES)


def random_boxes(rng, count):
    """Some pass the image's edge."""
    heights = rng.integers(20, 130, count)
    return np.column_stack(
        [rng.integers(-15, 460, count), rng.integers(-15, 200, count), heights * 0.41 // 1, heights]
    ).tolist()


def made_up(rng, boxes):
    """Near most of the boxes, inside some, and a few anywhere."""
    near = [np.add(box, rng.normal(0, 0.04 * box[3], 4)) for box in boxes if rng.random() < 0.9]
    inside = [(x + 1, y + 1, 0.6 * w, 0.6 * h) for x, y, w, h in boxes if rng.random() < 0.15]
    stray = random_boxes(rng, rng.integers(2))
    return [
        [*map(float, (*b[:2], abs(b[2]), abs(b[3]))), rng.random() ** power]
        for own, power in ((near, 0.5), (inside, 1), (stray, 2))
        for b in own
    ]


def scored(source, detections, folder, changes=(), label="pedestrian", **settings):
    """`detections` are by the stems of the source's images, and in their pixels."""
    recipe = recipe_of("split={test: 1}", "conditions={clear: []}", *changes)
    out = build(recipe, source, out=folder / "out").out
    content = json.loads((out / "annotations/test.json").read_bytes())
    [id] = (one["id"] for one in content["categories"] if one["name"] in (label, "walker"))
    scale = recipe.output.max_size / SIZE[0] if recipe.output.max_size else 1
    found = [
        {"image_id": f"{stem}__clear", "category_id": id, "bbox": [value * scale for value in box], "score": score}
        for stem, rows in detections.items()
        for *box, score in rows
    ]
    results = evaluate(out, predictions=put(folder / "p.json", found), resamples=2, **settings)
    return results["models"]["p"]["conditions"]["clear"]


@every_recipe
@pytest.mark.parametrize("is_converted", [False, True])
def test_citypersons(tmp_path, recipe, is_converted):
    rng, objects, detections, source = np.random.default_rng(0), [], {}, tmp_path / "source"
    names = ["pedestrian"] * 6 + ["rider", "sitting person", "person (other)", "person group", "ignore"]
    for frame in range(60):
        own = [(str(rng.choice(names)), box, rng.choice([1, 1, 0.75, 0.5, 0.125])) for box in random_boxes(rng, 6)]
        rows = [{"label": c, "bbox": b, "bboxVis": [*b[:3], b[3] * v]} for c, b, v in own]
        stem = f"lindau_{frame:06d}_000019"
        put(source / f"leftImg8bit/{stem}_leftImg8bit.jpg", picture(frame, *SIZE))
        put(source / f"gt/{stem}_gtBboxCityPersons.json", {"imgHeight": SIZE[1], "imgWidth": SIZE[0], "objects": rows})
        objects.append(own)
        detections[f"{stem}_leftImg8bit"] = made_up(rng, [box for _, box, _ in own])
    source = convert(source, tmp_path / "coco", to="coco").out if is_converted else source
    rates, found = scored(source, detections, tmp_path, RECIPES[recipe])["miss_rate"], list(detections.values())
    assert {key: rate for key, rate in rates.items() if not key.endswith("_ci")} == pytest.approx(
        {
            "citypersons_reasonable": scripts.citypersons(objects, found),
            "citypersons_small": scripts.citypersons(objects, found, heights=(50, 75)),
            "citypersons_heavy": scripts.citypersons(objects, found, visible=(0.2, 0.65)),
            "citypersons_all": scripts.citypersons(objects, found, (20, 1e9), (0.2, 1e9)),
        }
    )


@every_recipe
def test_ecp(tmp_path, recipe):
    rng, objects, detections = np.random.default_rng(1), [], {}
    names = ["pedestrian"] * 5 + ["rider", "person-group-far-away", "rider+vehicle-group-far-away", "bicycle-group"]
    tags = [[]] * 5 + [[tag] for tag in ("occluded>10", "occluded>40", "truncated>40", "sitting-lying", "depiction")]
    for frame in range(60):
        own = [(str(rng.choice(names)), box, tags[rng.integers(len(tags))]) for box in random_boxes(rng, 6)]
        children = [
            {"identity": c, "x0": x, "y0": y, "x1": x + w, "y1": y + h, "tags": t} for c, (x, y, w, h), t in own
        ]
        put(tmp_path / f"source/img/roma_{frame:05d}.jpg", picture(frame, *SIZE))
        put(tmp_path / f"source/labels/roma_{frame:05d}.json", {"identity": "frame", "children": children})
        objects.append(own)
        detections[f"roma_{frame:05d}"] = made_up(rng, [box for _, box, _ in own])
    rates = scored(tmp_path / "source", detections, tmp_path, RECIPES[recipe])["miss_rate"]
    assert rates["ecp_reasonable"] == pytest.approx(scripts.ecp_reasonable(objects, detections.values(), SIZE))
    assert all(key.startswith("ecp_") for key in rates)


@pytest.mark.parametrize("changes", [[], ["ignore_where={}"], ["output.max_size=240"]])
def test_voc(tmp_path, changes):
    rng, objects, detections = np.random.default_rng(2), [], {}
    for frame in range(40):
        boxes = np.hstack([rng.integers(1, 40, (5, 2)), rng.integers(6, 40, (5, 2))]).tolist()
        own = [(box, rng.random() < 0.25) for box in boxes]
        text = voc_xml([("pedestrian", x, y, x + w, y + h) for x, y, w, h in boxes], SIZE).split("<bndbox>")
        marked = (
            f"<difficult>{+difficult}</difficult><bndbox>{rest}"
            for (_, difficult), rest in zip(own, text[1:], strict=True)
        )
        source = "<source><database>The VOC2007 Database</database></source><size>"
        put(tmp_path / f"source/{frame}.xml", text[0].replace("<size>", source) + "".join(marked))
        put(tmp_path / f"source/{frame}.jpg", picture(frame, *SIZE))
        objects.append(own)
        detections[frame] = made_up(rng, boxes)
    found = scored(tmp_path / "source", detections, tmp_path, changes)["voc"]
    assert (found["map"], found["map07"]) == pytest.approx(scripts.voc(objects, detections.values()))


def test_labels_that_the_recipe_changed_are_not_scored_under_vocs_name(tmp_path):
    text = voc_xml([("pedestrian", 0, 0, 20, 50), ("car", 30, 0, 90, 60)])
    put(tmp_path / "source/a.xml", text.replace("<size>", "<source><database>The VOC2007</database></source><size>"))
    put(tmp_path / "source/a.jpg", picture(0))
    assert scored(tmp_path / "source", {"a": [(0, 0, 20, 50, 0.7)]}, tmp_path, ["classes=[pedestrian]"])["voc"] == {}


@pytest.mark.parametrize(("flag", "expected"), [("difficult", 0.5), ("ignore", 1)])
def test_a_difficult_box_forgives_only_a_match_and_a_region_whatever_lies_in_it(tmp_path, flag, expected):
    text = voc_xml([("pedestrian", 0, 0, 20, 50), ("pedestrian", 30, 0, 90, 60)])
    put(tmp_path / "source/a.xml", text.replace("<bndbox><xmin>30", f"<{flag}>1</{flag}><bndbox><xmin>30"))
    put(tmp_path / "source/a.jpg", picture(0))
    detections = {"a": [(30, 0, 60, 60, 0.9), (40, 10, 10, 10, 0.8), (0, 0, 20, 50, 0.7)]}
    assert scored(tmp_path / "source", detections, tmp_path)["map50"] == pytest.approx(expected)


def test_another_dataset_gets_a_benchmarks_name_only_when_asked(dataset, results_file):
    def clear(**settings):
        results = evaluate(dataset, predictions=results_file(), resamples=1, **settings)
        return results["models"]["model"]["conditions"]["clear"], " ".join(results["notes"])

    plain, _ = clear()
    assert (plain["miss_rate"], plain["voc"], plain["lamr"]) == ({}, {}, pytest.approx(1e-10))
    asked, notes = clear(benchmarks=["ecp", "voc"])
    assert (asked["miss_rate"]["ecp_all"], asked["voc"]["map07"]) == pytest.approx((1e-10, 1))
    assert "not its published figures" in notes
    with pytest.raises(WeathersynError, match="Did you mean 'caltech'"):
        clear(benchmarks=["caltec"])


def test_riders_count_neither_way_also_when_only_pedestrians_are_scored(tmp_path):
    for index in range(4):
        put(tmp_path / f"source/{index}.xml", voc_xml([("pedestrian", 0, 0, 25, 60), ("rider", 50, 0, 75, 60)]))
        put(tmp_path / f"source/{index}.jpg", picture(index))
    built = build(recipe_of("conditions={clear: []}", "split={test: 1}"), tmp_path / "source", out=tmp_path / "built")
    truth = json.loads((built.out / "annotations/test.json").read_bytes())
    found = [one | {"category_id": 1, "score": 0.5 + one["bbox"][0] / 200} for one in truth["annotations"]]
    file = put(tmp_path / "found.json", [one | {"segmentation": []} for one in found])
    for classes in [], ["pedestrian"]:
        results = evaluate(built.out, predictions=file, classes=classes, benchmarks="ecp", resamples=1)
        assert results["models"]["found"]["conditions"]["clear"]["miss_rate"]["ecp_all"] < 1e-6
    with pytest.raises(WeathersynError, match="none of the scored classes is of people"):
        evaluate(built.out, predictions=file, classes=["rider"], benchmarks="caltech")


def filled(source, names, size):
    """Blank images, each with other bytes."""
    data = put(source / "blank.jpg", np.zeros((*size[::-1], 3), np.uint8)).read_bytes()
    (source / "blank.jpg").unlink()
    for name in names:
        put(source / "images" / name, data + name.encode())


def test_caltech_gives_the_published_miss_rates(real_data, tmp_path):
    data, source = real_data / "caltech_test", tmp_path / "source"
    frames = read_dataset(data, frame_step=30).samples
    filled(source, (f"{sample.name.rpartition('/')[2]}.jpg" for sample in frames), (640, 480))
    shutil.copytree(data / "annotations", source / "annotations")
    assert len(frames) == 4024
    for name, shrink, published in ("CCF", 1, 18.71), ("HOG", 100 / 128, 68.46):
        detections = {}
        for file in (data / "res" / name).glob("*/*.txt"):
            for row in file.read_text().replace(",", " ").splitlines():
                frame, x, y, width, height, score = map(float, row.split())
                box = x + width * (1 - shrink) / 2, y + height * (1 - shrink) / 2, width * shrink, height * shrink
                if frame % 30 == 0:
                    detections.setdefault(f"{file.parent.name}_{file.stem}_I{frame - 1:05.0f}", []).append(
                        (*box, score)
                    )
        rate = scored(source, detections, tmp_path, label="person")["miss_rate"]["caltech_reasonable"]
        assert 100 * rate == pytest.approx(published, abs=0.005)


@pytest.mark.parametrize("file", ["anno_val.mat", "val_gt.json"])
def test_citypersons_real_labels(real_data, tmp_path, file):
    content, rng = json.loads((real_data / "citypersons_val/val_gt.json").read_bytes()), np.random.default_rng(3)
    objects = {image["id"]: [] for image in content["images"]}
    for one in content["annotations"]:
        objects[one["image_id"]].append(("other" if one["ignore"] else "pedestrian", one["bbox"], one["vis_ratio"]))
    detections = {
        stem_of(i["im_name"]): made_up(rng, [box for _, box, _ in objects[i["id"]]]) for i in content["images"]
    }
    filled(tmp_path / "source", (f"{stem}.jpg" for stem in detections), (2048, 1024))
    shutil.copy(real_data / "citypersons_val" / file, tmp_path / "source")
    rate = scored(tmp_path / "source", detections, tmp_path)["miss_rate"]["citypersons_reasonable"]
    assert rate == pytest.approx(scripts.citypersons(objects.values(), detections.values()))
