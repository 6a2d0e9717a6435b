"""What `convert` writes, read back by weathersyn and by the tools that it is for."""

import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.datasets.layouts import driving, general
from tests.helpers import exif, hashes, json_lines, kinds, picture, put, put_images, street, voc_xml
from weathersyn import build, convert, inspect, read_dataset
from weathersyn.datasets.model import Box, Dataset, Sample
from weathersyn.datasets.paths import fold, stem_of
from weathersyn.errors import WeathersynError

WRITERS = ["coco", "yolo", "voc"]
awkward = st.sampled_from(
    ["no", "*", "1", "1e3", "null", "a: b", "#x", "<&>", "行人", "train", "classes", "a.png", "x.1"]
)
names = awkward | st.text(st.characters(categories=["L", "N"], include_characters=" ._-'"), min_size=1, max_size=6)
names = names.filter(lambda name: name == name.strip())


@st.composite
def datasets(draw):
    classes = draw(st.lists(names, min_size=1, max_size=4, unique_by=fold))
    splits = draw(st.sampled_from([[None], ["train"], ["test"], ["train", "val", "test"]]))
    samples = []
    for index in range(draw(st.integers(1, 4))):
        width, height = 30 + index, draw(st.integers(20, 50))  # the width tells the images apart
        boxes = []
        for label in draw(st.lists(st.sampled_from(classes), max_size=3)):
            x, y = draw(st.floats(0, width - 2)), draw(st.floats(0, height - 2))
            far = draw(st.floats(x + 2, width)), draw(st.floats(y + 2, height))
            boxes.append(Box(label, x, y, *far, ignore=draw(st.booleans())))
        boxes = list({box.key: box for box in boxes}.values())
        name = f"{index}/{draw(names)}.png"
        samples.append(Sample(name, None, width, height, boxes, draw(st.sampled_from(splits))))
    return Dataset("made", classes, samples)


@pytest.mark.parametrize(("to", "tolerance"), [("coco", 0.002), ("yolo", 0.002), ("voc", 0.5)])
@given(dataset=datasets())
def test_any_dataset_survives_a_round_trip(dataset, to, tolerance):
    with tempfile.TemporaryDirectory() as folder:
        for sample in dataset.samples:
            sample.path = str(put(Path(folder, f"{sample.width}.png"), picture(0, sample.width, sample.height)))
        convert(dataset, Path(folder, "out"), to=to, workers=1)
        back = read_dataset(Path(folder, "out"))
    assert (back.format, back.classes) == (to, dataset.classes)
    for before, after in zip(dataset.samples, sorted(back.samples, key=lambda sample: sample.width), strict=True):
        assert after.split == (before.split or ("train" if to == "yolo" else None))
        kept = [box for box in before.boxes if not (box.ignore and to == "yolo")]
        assert [(box.label, box.ignore) for box in after.boxes] == [(box.label, box.ignore) for box in kept]
        for old, new in zip(kept, after.boxes, strict=True):
            assert new.key[1:5] == pytest.approx(old.key[1:5], abs=tolerance)


def test_coco_keeps_attributes_and_groups(tmp_path):
    driving.detrac(tmp_path / "source")
    convert(tmp_path / "source", tmp_path / "out", to="coco")

    def described(root):
        return [(s.split, s.group, s.attributes, s.boxes[0].attributes) for s in read_dataset(root).samples]

    assert sorted(described(tmp_path / "out"), key=str) == sorted(described(tmp_path / "source"), key=str)


@pytest.mark.parametrize(
    ("options", "boxes"),
    [({"to": "coco"}, 1), ({"to": "voc"}, 1), ({"to": "yolo"}, 0), ({"to": "yolo", "keep_difficult": True}, 1)],
)
def test_difficult_and_repeated_boxes(tmp_path, options, boxes):
    put_images(tmp_path / "source", "a.jpg")
    put(tmp_path / "source/a.xml", voc_xml([("person", 1, 1, 9, 9)] * 2, extra="<difficult>1</difficult>"))
    assert inspect(tmp_path / "source").boxes == 2
    assert convert(tmp_path / "source", tmp_path / "out", **options).boxes == boxes
    assert sum(line.get("boxes", 0) for line in json_lines(tmp_path / "out/problems.jsonl")) == 2 - boxes


@pytest.mark.parametrize("to", WRITERS)
def test_images_are_copied_or_made_plain_and_the_source_is_untouched(tmp_path, to):
    source = street(tmp_path / "source", 5)
    put(source / "JPEGImages/s001.jpg", picture(1)[:, ::-1], exif=exif(2), quality=95)
    put(source / "JPEGImages/s002.jpg", Image.fromarray(picture(2)).convert("CMYK"), quality=95)
    put(source / "JPEGImages/s003.jpg", picture(3), format="WEBP", lossless=True)
    put(source / "JPEGImages/s004.jpg", (source / "JPEGImages/s004.jpg").read_bytes()[:-400])
    before = hashes(source)
    assert kinds(convert(source, tmp_path / "out", to=to)) == ["turned image", "unreadable image"]
    assert hashes(source) == before
    assert before["JPEGImages/s000.jpg"] in hashes(tmp_path / "out").values()
    for seed, sample in enumerate(read_dataset(tmp_path / "out").samples):
        with Image.open(sample.path) as image:
            assert (stem_of(sample.name), image.format, image.mode) == (f"s00{seed}", "JPEG", "RGB")
            assert not image.getexif()
            assert np.abs(np.asarray(image).astype(int) - picture(seed)).mean() < 6


def test_stock_pycocotools_scores_what_is_written(tmp_path):
    driving.kitti(tmp_path / "source")
    convert(tmp_path / "source", tmp_path / "out", to="coco")
    with warnings.catch_warnings(action="error"):
        truth = COCO(tmp_path / "out/annotations/train.json")
        found = [a | {"score": 1 if a["iscrowd"] else 0.5} for a in truth.anns.values()]
        scoring = COCOeval(truth, truth.loadRes(found), "bbox")
        for stage in (scoring.evaluate, scoring.accumulate, scoring.summarize):
            stage()
    assert scoring.stats[0] == pytest.approx(1)  # so the detections on DontCare were not false alarms


@pytest.mark.parametrize(("layout", "boxes"), [(driving.bdd_2020, 3), (general.dawn, 1), (general.rtts, 2)])
def test_stock_ultralytics_loads_what_is_written_without_warnings(tmp_path, monkeypatch, caplog, layout, boxes):
    data = pytest.importorskip("ultralytics.data")
    monkeypatch.setattr(data.utils, "check_font", lambda *_: None)  # it would download one
    monkeypatch.setattr(data.utils.LOGGER, "propagate", True)
    layout(tmp_path / "source")
    convert(tmp_path / "source", tmp_path / "out", to="yolo")
    config = data.utils.check_det_dataset(str(tmp_path / "out/data.yaml"), autodownload=False)
    assert sum(len(label["cls"]) for label in data.YOLODataset(config["val"], data=config).labels) == boxes
    assert not [r for r in caplog.records if r.levelno >= logging.WARNING and "Slow image access" not in r.message]


def test_a_dataset_without_splits_still_gets_all_three_after_a_conversion_to_yolo(tmp_path):
    convert(street(tmp_path / "source", 10), tmp_path / "yolo", to="yolo")
    built = build(put(tmp_path / "recipe.yaml", "conditions: {clear: []}"), tmp_path / "yolo", out=tmp_path / "out")
    assert {row.split: row.images for row in built.counts} == {"train": 7, "val": 1, "test": 2}


def test_labels_that_state_no_size_need_their_images(tmp_path):
    put(tmp_path / "source/a.txt", "0 0.5 0.5 0.1 0.1\n")
    assert inspect(tmp_path / "source").boxes == 1
    with pytest.raises(WeathersynError, match="give the images with `images`"):
        convert(tmp_path / "source", tmp_path / "out", to="coco")
