"""Maps that hold disparity, and maps whose names carry a tag."""

import numpy as np
import pytest

from tests.depth.test_maps import save
from tests.helpers import manifest, picture, put, put_labelled, street
from weathersyn import WeathersynError
from weathersyn.datasets.images import load
from weathersyn.datasets.model import Sample
from weathersyn.depth.maps import find_maps, read_map
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth

DISPARITY = np.repeat(np.maximum(np.linspace(-40, 50, 64), 2)[:, None], 96, axis=1).astype(np.float32)
"""Of a road that ends at a far wall."""
CITYSCAPES = (DISPARITY * 256 + 1).astype(np.uint16)


def found(folder, *names, orientation=1, **settings):
    photos = [Photo(name, name, Sample(name, name, 96, 64, [], orientation=orientation)) for name in names]
    return find_maps(Depth(maps=folder, **settings), photos, 1, False)


def three(folder, values, suffix=".npy"):
    for stem in "abc":
        save(folder / f"{stem}{suffix}", values)
    return folder, "a.jpg", "b.jpg", "c.jpg"


@pytest.mark.parametrize(
    ("image", "file", "is_disparity"),
    [
        ("leftImg8bit/train/ulm/ulm_1_leftImg8bit.png", "maps/train/ulm/ulm_1_disparity.npy", True),
        ("a.jpg", "maps/a_disp.npy", True),
        ("a.jpg", "maps/a_depth.npy", False),
        ("rgb_01.jpg", "maps/depth_01.npy", False),
        ("a_L.jpg", "maps/a_L_Disp.npy", True),
        ("a.jpg", "disp_occ_0/a.npy", True),
        ("a.jpg", "maps/disparity/train/a.npy", True),
        ("a.jpg", "display/a.npy", False),
    ],
)
def test_the_name_pairs_a_map_and_tells_what_it_holds(tmp_path, image, file, is_disparity):
    root = tmp_path / "disparity"  # which lies above the maps' folder, and so does not count
    save(root / file, DISPARITY)
    [one] = found(root / file.partition("/")[0], image)
    assert (one.path, one.is_disparity) == (str(root / file), is_disparity)


def test_the_setting_counts_before_the_name(tmp_path):
    save(tmp_path / "a_disp.npy", DISPARITY)
    save(tmp_path / "b_depth.png", CITYSCAPES)
    assert not found(tmp_path, "a.jpg", maps_hold="distance")[0].is_disparity
    assert found(tmp_path, "b.jpg", maps_hold="disparity")[0].is_disparity
    with pytest.raises(ValueError, match="'maps_hold' needs 'maps'"):
        Depth(maps_hold="disparity")


def test_masks_and_photos_among_the_maps_are_passed_over(tmp_path):
    for name in ("disparity/a_disparity.png", "gtFine/a_gtFine_instanceIds.png", "disparity/a_disparity_mask.png"):
        save(tmp_path / name, CITYSCAPES)
    put(tmp_path / "leftImg8bit/a_leftImg8bit.png", picture(0))
    assert found(tmp_path, "leftImg8bit/a_leftImg8bit.png")[0].path.endswith("a_disparity.png")


def test_the_exact_stem_comes_first_and_two_tags_are_a_tie(tmp_path):
    for name in ("a.npy", "a_depth.npy", "b_depth.npy", "b_disp.npy"):
        save(tmp_path / name, DISPARITY)
    assert found(tmp_path, "a.jpg")[0].path.endswith("a.npy")
    with pytest.raises(WeathersynError, match=r"could each be the depth map of b\.jpg"):
        found(tmp_path, "b.jpg")


def test_holes_are_read_as_zero_and_only_distances_have_a_unit(tmp_path):
    values = np.array([[np.nan, -1, 0], [np.inf, 512, 256]])
    save(tmp_path / "a_disp.npy", values)
    save(tmp_path / "b_depth.npy", values)
    disparity, metres = (read_map(file, 256) for file in found(tmp_path, "a.jpg", "b.jpg"))
    assert disparity.dtype == metres.dtype == np.float32
    assert disparity.tolist() == [[0, 0, 0], [0, 512, 256]]
    assert metres.tolist() == [[0, 0, 0], [np.inf, 2, 1]]


def test_distances_that_grow_towards_the_bottom_are_refused(tmp_path):
    maps = three(tmp_path, CITYSCAPES, ".png")
    with pytest.raises(WeathersynError, match=r"whole numbers.*maps_hold: disparity"):
        found(*maps)
    with pytest.raises(WeathersynError, match=r"3 of 3 maps get farther towards the bottom.*maps_hold: disparity"):
        found(*maps, units_per_metre=256)
    assert len(found(*maps, units_per_metre=256, maps_hold="distance")) == 3


def test_a_few_odd_maps_or_a_camera_on_its_head_are_not_refused(tmp_path):
    folder, *names = three(tmp_path / "odd", DISPARITY)
    for stem in "de":
        save(folder / f"{stem}.npy", 100 / DISPARITY)
    assert len(found(folder, *names, "d.jpg", "e.jpg")) == 5
    assert len(found(*three(tmp_path / "turned", 100 / DISPARITY[::-1]), orientation=3, maps_upright=False)) == 3


def test_real_lidar_maps_pass_and_their_inverses_do_not(real_data, tmp_path):
    folder = real_data / "kitti_depth/depth"
    photos = [Photo(p.name, p.name, Sample(p.name, None, 1242, 375, [])) for p in sorted(folder.glob("*.png"))]
    for photo, file in zip(photos, find_maps(Depth(maps=folder, units_per_metre=256), photos, 1, False), strict=True):
        metres = read_map(file, 256)
        save(tmp_path / photo.name, np.divide(99_000, metres, where=metres > 0, out=0 * metres).astype(np.uint16))
    with pytest.raises(WeathersynError, match="farther towards the bottom"):
        find_maps(Depth(maps=tmp_path, units_per_metre=256), photos, 1, False)


def test_cityscapes_maps_put_the_fog_far_away(build_fog, tmp_path):
    dark = picture(0) // 8
    source = put_labelled(tmp_path / "source", {"train/ulm/ulm_000001_000019_leftImg8bit.png": dark})
    save(tmp_path / "disparity/train/ulm/ulm_000001_000019_disparity.png", CITYSCAPES)
    out = build_fog(source, f"depth={tmp_path / 'disparity'}", "split={test: 1}").out
    [line] = (line for line in manifest(out) if line["condition"] == "fog")
    assert line["depth"]["source"] == "disparity"
    added = load(Sample("", str(out / line["image"]), 96, 64, [])).astype(float) - dark
    assert added[:16].mean() > added[-8:].mean() + 30


def test_the_same_files_under_another_name_are_built_again(build_fog, first_id, tmp_path):
    source = street(tmp_path / "source", 1)
    save(tmp_path / "maps/s000.npy", DISPARITY)
    first = build_fog(source, f"depth={tmp_path / 'maps'}", "split={test: 1}")
    before = first_id(first)
    second = build_fog(source, f"depth={(tmp_path / 'maps').rename(tmp_path / 'disp')}", "split={test: 1}")
    assert second.written == 1
    assert first_id(second) != before
