"""No command replaces a file that it did not write, or one that its user has edited since."""

import os
import shutil

import pytest

from tests.helpers import hashes, picture, put, put_labelled, recipe_of, street
from weathersyn import WeathersynError, build, convert, evaluate, fit, preview, read_dataset, train


@pytest.fixture
def source(tmp_path):
    return street(tmp_path / "source", 10)


def assert_refused(folder, message, action):
    before = hashes(folder)
    with pytest.raises(WeathersynError, match=message):
        action()
    assert hashes(folder) == before


def edit(path):
    if path.suffix == ".jpg":
        return put(path, picture(99))
    return put(path, path.read_text().replace("person", "persan").replace("0 0.", "1 0."))


@pytest.mark.parametrize(
    "pattern", ["labels/test/fog/*", "voc/train/*/*", "annotations/val.json", "data.yaml", "images/val/*/*"]
)
@pytest.mark.parametrize("is_copied", [False, True])
def test_a_rebuild_stops_at_an_edited_file(source, tmp_path, pattern, is_copied):
    out = build(recipe_of("output.voc=true"), source, out=tmp_path / "out").out
    if is_copied:
        out = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    expected, edited = hashes(out), edit(min(out.glob(pattern)))
    for changes in ["output.voc=true"], ["conditions={dark: [night]}"]:
        assert_refused(
            out, f"{edited.name}.*`overwrite=True`", lambda own=changes: build(recipe_of(*own), source, out=out)
        )
    build(recipe_of("output.voc=true"), source, out=out, overwrite=True)
    assert hashes(out) == expected


def test_a_builds_own_recipe_can_be_edited_and_built(source, tmp_path):
    recipe = build(recipe_of(), source, out=tmp_path / "out").out / "recipe.yaml"
    put(recipe, recipe.read_text().replace("quality: 95", "quality: 80"))
    assert build(recipe, source, out=tmp_path / "out").written == 20


@pytest.mark.parametrize(
    ("to", "pattern"), [("yolo", "labels/*/*"), ("coco", "annotations/*"), ("voc", "Annotations/*"), ("voc", "JPEG*/*")]
)
def test_a_second_conversion_stops_at_an_edited_file(source, tmp_path, to, pattern):
    out = shutil.copytree(convert(source, tmp_path / "first", to=to).out, tmp_path / "out", copy_function=shutil.copy)
    convert(source, out, to=to)  # new times alone are no edit
    expected, edited = hashes(out), edit(min(out.glob(pattern)))
    os.utime(edited, (0, 0))
    assert_refused(out, f"{edited.name}.*`overwrite=True`", lambda: convert(source, out, to="coco"))
    convert(source, out, to=to, overwrite=True)
    assert hashes(out) == expected


def test_labels_only_does_not_delete_an_earlier_conversions_images(source, tmp_path):
    out = convert(source, tmp_path / "out", to="yolo").out
    assert_refused(out, "10 images.*`overwrite=True`", lambda: convert(source, out, to="yolo", labels_only=True))
    convert(source, out, to="yolo", labels_only=True, overwrite=True)
    assert not list(out.rglob("*.jpg"))


@pytest.mark.parametrize("links", ["files", "folders"])
@pytest.mark.parametrize("command", ["convert", "build"])
def test_a_source_of_links_into_the_output_is_refused(source, tmp_path, command, links):
    def write(dataset):
        if command == "convert":
            return convert(dataset, tmp_path / "out", to="yolo", overwrite=True).out
        return build(recipe_of(), dataset, out=tmp_path / "out", overwrite=True).out

    out, linked = write(source), tmp_path / "linked"
    for kind in "images", "labels":
        (linked / kind).mkdir(parents=True)
        for path in (out / kind / "train").rglob("*.*") if links == "files" else [out / kind / "train"]:
            (linked / kind / path.name).symlink_to(path)
    assert_refused(out, "is a link into", lambda: write(linked))


@pytest.mark.parametrize("name", ["sheet.png", "sheet.jpg"])
def test_preview_replaces_only_its_own_sheets(source, tmp_path, name):
    sheet = put(tmp_path / name, picture(0))
    assert_refused(tmp_path, f"{name}.*`overwrite=True`", lambda: preview(recipe_of(), source, out=sheet))
    preview(recipe_of(), source, out=sheet, overwrite=True)
    first = sheet.read_bytes()
    preview(recipe_of(), source, out=sheet, scenes=1)
    assert sheet.read_bytes() != first


def test_preview_never_replaces_an_image_of_the_source(source, tmp_path):
    photo = source / "JPEGImages/s003.jpg"
    for given in source, photo, source / "Annotations":
        assert_refused(
            source, "source's images", lambda own=given: preview(recipe_of(), own, out=photo, overwrite=True)
        )


def test_fit_spares_a_picture_that_was_never_named(source, tmp_path):
    put(tmp_path / "fog.png", picture(0))
    assert_refused(tmp_path, r"fog\.png exists", lambda: fit(source / "JPEGImages", source, out=tmp_path / "fog.yaml"))


def test_runs_and_results_stay_out_of_image_folders(tmp_path):
    pytest.importorskip("ultralytics")
    pictures = {f"{split}/{split}{n}.jpg": picture(n + 9 * len(split)) for split in ("train", "val") for n in range(4)}
    source = put_labelled(tmp_path / "source", pictures)
    out, nothing = build(recipe_of(), source, out=tmp_path / "out").out, put(tmp_path / "p.json", [])
    for inside in source / "images/train/run", out / "images/run":
        assert_refused(tmp_path, "overlaps", lambda own=inside: evaluate(out, predictions=nothing, out=own))
        for dataset in source, out:
            assert_refused(tmp_path, "overlaps", lambda own=inside, data=dataset: train(data, "yolov8n", out=own))
    evaluate(out, predictions=nothing, out=source / "results", resamples=1)
    assert len(read_dataset(source).samples) == 8
