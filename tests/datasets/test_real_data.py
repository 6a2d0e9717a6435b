"""Files that other people and their tools wrote."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers import corners, kinds, manifest, put
from weathersyn import build, inspect, read_dataset
from weathersyn.datasets.layout import stem_of


@pytest.mark.parametrize("labels", ["cvat_xml", "darknet", "darknet/obj.data", "coco_cvat", "coco_converted"])
def test_voc100s_label_sets_hold_the_same_boxes(real_data, labels):
    def read(folder):
        return {stem_of(s.name): corners(s) for s in read_dataset(real_data / "voc100" / folder).samples if s.path}

    expected, found = read("voc"), read(labels)
    assert (len(found), sum(map(len, found.values())), sum(map(len, expected.values()))) == (100, 273, 273)
    for stem, boxes in expected.items():
        for label, *box in boxes:
            assert any(label == name and np.allclose(box, other, rtol=0, atol=1.01) for name, *other in found[stem])


def test_bgvps_labels(real_data):
    found = inspect(real_data / "bgvp_labels")
    assert (found.images, found.boxes, list(found.classes.values())) == (2000, 5923, [1646, 814, 2522, 941])
    assert found.splits == {"train": 1405, "val": 399, "test": 196}
    assert (kinds(found).count("no images"), kinds(found).count("clipped box")) == (1, 209)


@pytest.mark.parametrize(
    ("path", "format"),
    [
        ("bdd100k/example_ignore_annotation.json", "bdd"),
        ("bdd100k/image_list_with_auto_labels.json", "bdd"),
        ("bdd100k/scalabel_det.json", "bdd"),
        ("citypersons", "citypersons"),
        ("coco_cvat", "coco"),
        ("coco_labelstudio", "coco"),
        ("coco_roboflow", "coco"),
        ("ecp/roma_01393.json", "ecp"),
        ("kitti", "kitti"),
        ("ua_detrac", "detrac"),
    ],
)
def test_real_label_samples_lose_no_image(real_data, path, format):
    found = inspect(real_data / "label_samples" / path, quick=True)
    assert found.format == format
    assert found.boxes > 0
    assert not any(problem.images for problem in found.problems)


def test_dawns_mirrored_images_are_upright_in_the_clear_copy(real_data, tmp_path):
    mirrored = [sample for sample in read_dataset(real_data / "dawn").samples if sample.orientation == 2]
    assert len(mirrored) == 7
    for sample in mirrored:
        for name in (sample.name, sample.label_file):
            put(tmp_path / "source" / name, (real_data / "dawn" / name).read_bytes())
    recipe = put(tmp_path / "recipe.yaml", "split: {test: 1}\nconditions: {clear: []}")
    build(recipe, tmp_path / "source", out=tmp_path / "out")
    written = {sample.name: sample for sample in read_dataset(tmp_path / "out").samples}
    for line, sample in zip(manifest(tmp_path / "out"), mirrored, strict=True):
        with Image.open(sample.path) as source, Image.open(tmp_path / "out" / line["image"]) as copy:
            assert not copy.getexif()
            assert np.abs(np.asarray(copy).astype(int) - ImageOps.exif_transpose(source).convert("RGB")).mean() < 3
        assert corners(written[line["image"]]) == corners(sample)
