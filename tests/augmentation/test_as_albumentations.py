import pickle
import warnings

import numpy as np
import PIL.Image
import pytest
import yaml

from tests.augmentation.samples import BOXES, PLUGIN, always
from tests.augmentation.samples import IMAGE as CONTRASTING
from tests.helpers import put
from weathersyn.effects import Compose, Sandstorm, StreakRain

albumentations = pytest.importorskip("albumentations")

CONDITION = Compose([StreakRain()])
IMAGE = np.full((96, 128, 3), 60, np.uint8)


def pipeline(seed, p=1.0, **settings):
    return albumentations.Compose([CONDITION.as_albumentations(p)], seed=seed, **settings)


def outputs(transform, count=4):
    return [transform(image=IMAGE)["image"].tobytes() for _ in range(count)]


def test_the_composes_seed_decides_the_weather():
    assert outputs(pipeline(1)) == outputs(pipeline(1)) == outputs(pickle.loads(pickle.dumps(pipeline(1))))
    assert len({IMAGE.tobytes(), *outputs(pipeline(1)), *outputs(pipeline(2))}) == 9


def test_p_is_the_share_of_images_weathered():
    assert 35 < outputs(pipeline(0, p=0.25), 60).count(IMAGE.tobytes()) < 55
    assert set(outputs(pipeline(0, p=0))) == {IMAGE.tobytes()}
    with pytest.raises(ValueError, match="from 0 to 1"):
        CONDITION.as_albumentations(p=50)


def test_labels_pass_through_without_a_warning():
    mask = np.eye(96, 128, dtype=np.uint8)
    with warnings.catch_warnings(action="error"):
        transform = pipeline(0, bbox_params=albumentations.BboxParams("pascal_voc", ["labels"]), strict=True)
        result = transform(image=IMAGE, mask=mask, bboxes=[[8, 12, 40, 60]], labels=["car"])
    assert result["bboxes"][0] == pytest.approx([8, 12, 40, 60])
    assert result["labels"] == ["car"]
    assert np.array_equal(result["mask"], mask)
    assert not np.array_equal(result["image"], IMAGE)


def test_a_replay_repeats_the_weather():
    first = albumentations.ReplayCompose([CONDITION.as_albumentations()])(image=IMAGE)
    assert np.array_equal(albumentations.ReplayCompose.replay(first["replay"], image=IMAGE)["image"], first["image"])


def test_a_step_is_a_function_for_lambda():
    assert len({IMAGE.tobytes(), *outputs(albumentations.Compose([albumentations.Lambda(image=CONDITION)]))}) == 5


def test_a_bare_step_in_a_compose_says_what_to_do():
    with pytest.raises(AttributeError, match=r"as_albumentations\(\)"):
        albumentations.Compose([CONDITION])


def test_pillow_images_are_read_by_their_colours():
    picture = PIL.Image.new("RGB", (128, 96), (204, 51, 0))
    expected = CONDITION(np.asarray(picture), seed=1)
    assert np.array_equal(CONDITION(picture, seed=1), expected)
    assert np.array_equal(CONDITION(picture.convert("P"), seed=1), expected)


class Frames:
    def __init__(self, load):
        self.load = load

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.load()


def two_epochs(load, torch_seed=0):
    torch = pytest.importorskip("torch")
    generator = torch.Generator().manual_seed(torch_seed)
    loader = torch.utils.data.DataLoader(
        Frames(load), batch_size=None, num_workers=2, generator=generator, multiprocessing_context="fork"
    )
    return [frame.numpy().tobytes() for _ in range(2) for frame in loader]


def test_every_worker_and_epoch_has_its_own_weather_in_torchvision():
    transforms = pytest.importorskip("torchvision.transforms")
    transform = transforms.Compose([CONDITION, transforms.ToTensor()])
    assert transform(PIL.Image.fromarray(IMAGE)).shape == (3, 96, 128)
    assert len(set(two_epochs(lambda: transform(PIL.Image.fromarray(IMAGE))))) == 8


def test_every_worker_and_epoch_has_its_own_repeatable_weather_in_albumentations():
    transform = pipeline(0)
    first, again = (two_epochs(lambda: transform(image=IMAGE)["image"]) for _ in range(2))
    assert len(set(first)) == 8
    assert first == again


def with_boxes(weather):
    boxes = albumentations.BboxParams("pascal_voc", ["labels"])
    return albumentations.Compose([weather.as_albumentations()], bbox_params=boxes, seed=0)


def test_boxes_place_the_objects_and_erased_ones_are_dropped(monkeypatch):
    from weathersyn.depth import scene

    views, find = [], scene.estimate_layout
    monkeypatch.setattr(scene, "estimate_layout", lambda *given: views.append(given[2]) or find(*given))
    transform = with_boxes(always("depth_fog", {"white_fog": {"intensity": 1}}))
    result = transform(image=CONTRASTING, bboxes=BOXES, labels=["person", "bus"])
    assert (result["labels"], result["bboxes"]) == (["bus"], [pytest.approx(BOXES[1])])
    assert [(one.x0 * 64, one.kind.height_m) for one in views[0].objects] == [(4, 1.7), (40, 3.0)]
    assert transform(image=CONTRASTING, bboxes=[], labels=[])["image"].min() > 200


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_a_saved_pipeline_loads_with_the_same_weather(tmp_path, form):
    put(tmp_path / "dim.py", PLUGIN)
    own = always("dim", "streak_rain", effect_files=tmp_path / "dim.py")
    saved = albumentations.Compose([own.as_albumentations(), CONDITION.as_albumentations(0.5)], seed=0)
    albumentations.save(saved, tmp_path / "saved", form)
    loaded = albumentations.load(tmp_path / "saved", form)
    for one in saved, loaded:
        one.set_random_seed(1)
    assert outputs(loaded) == outputs(saved)


def test_an_effect_that_could_not_be_loaded_again_is_not_saved():
    class Local(StreakRain):
        name = "local"

    with pytest.raises(ValueError, match="Local cannot be saved"):
        albumentations.to_dict(Local().as_albumentations())


def test_dust_is_not_blue_in_ultralytics_augmentations():
    augment = pytest.importorskip("ultralytics.data.augment")
    from ultralytics.utils.instance import Instances

    # Its trainer turns each transform into plain data, which it writes to args.yaml.
    stored = yaml.safe_load(yaml.safe_dump(albumentations.to_dict(Sandstorm().as_albumentations())))
    instances = Instances(np.array(BOXES, np.float32), np.zeros((0, 8, 2)), bbox_format="xyxy", normalized=False)
    label = {"img": IMAGE, "cls": np.zeros((2, 1), np.float32), "instances": instances}
    blue, green, red = augment.Albumentations(transforms=[stored])(label)["img"].mean(axis=(0, 1))
    assert red > green > blue
    red, green, blue = albumentations.from_dict(stored)(image=IMAGE)["image"].mean(axis=(0, 1))
    assert red > green > blue
