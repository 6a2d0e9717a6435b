from hashlib import sha256

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers import exif, manifest, put, street
from weathersyn import WeathersynError, load_recipe
from weathersyn.datasets.model import Sample
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.effects import DepthFog

METRES = np.arange(1, 97, dtype=np.float32).reshape(8, 12)


def save(path, values):
    if path.suffix != ".npy" or isinstance(values, bytes):
        return put(path, values)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)
    return path


def distances(folder, *names, orientation=1, **settings):
    photos = [Photo(name, name, Sample(name, name, 96, 64, [], orientation=orientation)) for name in names]
    source, photos = DepthSource.prepare(Depth(maps=folder, **settings), photos, workers=1)
    return [1 / source.view(photo).measured for photo in photos]


@pytest.mark.parametrize(
    ("name", "values", "units"),
    [
        ("a.npy", METRES.astype(np.float16), None),
        ("a.npy", METRES[None], None),
        ("a.png", (METRES * 256).astype(np.uint16), 256),
        ("A.TIF", (METRES * 100).astype(np.uint16), 100),
        ("a.tiff", METRES, None),
    ],
)
def test_every_format_gives_metres(tmp_path, name, values, units):
    save(tmp_path / name, values)
    assert np.allclose(distances(tmp_path, "images/a.jpg", units_per_metre=units), METRES)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("a.png", METRES.astype(np.uint16), "a.png holds whole numbers.*units_per_metre"),
        ("a.png", METRES.astype(np.uint8), "a.png: .*holds no distances"),
        ("a.npy", np.ones((8, 12, 3)), "a.npy: expected distances in one channel"),
        ("a.npy", np.ones((12, 12)), "12x12, which is not the shape of a.jpg"),
        ("a.npy", METRES.T, "8x12, which is not the shape"),
        ("a.npy", METRES * np.nan, "a.npy: the map holds no distance"),
        ("a.npy", np.array([{}]), "a.npy: not a readable depth map"),
        ("a.npy", b"", "a.npy: not a readable depth map"),
        ("a.png", b"\x89PNG", "a.png: not a readable depth map"),
        ("b.npy", METRES, "no depth map for 1 of 1 images, such as a.jpg"),
    ],
)
def test_a_map_that_cannot_be_right_is_refused(tmp_path, name, values, message):
    save(tmp_path / name, values)
    with pytest.raises(WeathersynError, match=message):
        distances(tmp_path, "a.jpg")


def test_namesakes_are_told_apart_by_their_folders(tmp_path):
    for metres, name in enumerate(("one/0.npy", "two/0.npy", "elsewhere/1.npy"), 1):
        save(tmp_path / name, np.full((8, 12), float(metres)))
    found = distances(tmp_path, "images/two/0.jpg", "images/one/0.jpg", "images/one/1.jpg")
    assert [one.mean() for one in found] == pytest.approx([2, 1, 3])
    with pytest.raises(WeathersynError, match=r"could each be the depth map of three/0\.jpg"):
        distances(tmp_path, "three/0.jpg")
    with pytest.raises(WeathersynError, match=r"of one/1\.jpg or of two/1\.jpg"):
        distances(tmp_path, "one/1.jpg", "two/1.jpg")


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_map_follows_its_photos_rotation(tmp_path, orientation):
    stored = METRES.reshape(12, 8) if orientation >= 5 else METRES
    photo = put(tmp_path / "photo.png", stored.astype(np.uint8), exif=exif(orientation))
    upright = np.asarray(ImageOps.exif_transpose(Image.open(photo)), np.float32)
    for values, is_upright in ((stored, False), (upright, True)):
        folder = save(tmp_path / "maps/a.npy", values).parent
        assert np.allclose(distances(folder, "a.jpg", orientation=orientation, maps_upright=is_upright), upright)
        if orientation >= 5:
            assert np.allclose(distances(folder, "a.jpg", orientation=orientation), upright)
        else:
            with pytest.raises(WeathersynError, match="maps_upright"):
                distances(folder, "a.jpg", orientation=orientation)


def test_a_build_uses_and_records_each_map(build_fog, first_id, tmp_path):
    source = street(tmp_path / "source", 3)
    settings = f"depth={{maps: {source / 'depth'}, units_per_metre: 100}}", "conditions.fog.depth_fog.unevenness=0"
    files = [save(source / f"depth/s00{n}.png", np.full((32, 48), 100, np.uint16)) for n in range(2)]
    with pytest.raises(WeathersynError, match=r"no depth map for 1 of 3 images, such as JPEGImages/s002\.jpg"):
        build_fog(source, *settings)
    assert not (tmp_path / "out").exists()

    def built_at(metres):
        for path in (*files, source / "depth/s002.png"):
            save(path, np.full((32, 48), 100 * metres, np.uint16))
        built = build_fog(source, *settings)
        lines = [line for line in manifest(built.out) if line["condition"] == "fog"]
        record = {"source": "map", "sha256": sha256(files[0].read_bytes()).hexdigest()}
        assert [line["depth"] for line in lines] == [record] * 3
        return first_id(built), np.array([line["contrast"] for line in lines])

    (near_id, near), (far_id, far) = built_at(1), built_at(80)
    assert near.min() > 0.6 > 0.02 > far.max()
    assert near_id != far_id


def test_the_folder_starts_at_the_recipe_or_at_the_shell(tmp_path, monkeypatch):
    file = put(tmp_path / "recipes/mine.yaml", "conditions: {fog: [depth_fog]}\ndepth: {maps: maps}")
    monkeypatch.chdir(tmp_path)
    assert load_recipe(file).depth.maps == tmp_path / "recipes/maps"
    assert load_recipe(file, ["depth.maps=maps"]).depth.maps == tmp_path / "maps"
    assert load_recipe(file, ["depth={maps: maps}"]).depth.maps == tmp_path / "maps"


def test_another_clips_map_is_never_taken(tmp_path):
    save(tmp_path / "clip1/0.npy", METRES)
    with pytest.raises(WeathersynError, match="no depth map for 1 of 1"):
        distances(tmp_path, "clip2/0.jpg")


def test_an_upright_copy_turns_the_map_of_its_source(tmp_path):
    save(tmp_path / "more/a.npy", METRES)
    save(tmp_path / "a.npy", METRES + 1)
    photo = Photo.of_source("more", "a.jpg", "", Sample("built.jpg", None, 96, 64, []), orientation=3)
    source, [photo] = DepthSource.prepare(Depth(maps=tmp_path, maps_upright=False), [photo])
    view = source.view(photo)
    assert np.allclose(1 / view.measured, METRES[::-1, ::-1])


@pytest.mark.parametrize("depth", [METRES.T, METRES / 100, METRES.astype(np.uint8), METRES.astype(np.uint16)])
def test_an_effect_refuses_a_map_that_cannot_be_right(depth):
    with pytest.raises(WeathersynError, match=r"^depth: "):
        DepthFog()(np.zeros((64, 96, 3), np.uint8), depth=depth)
