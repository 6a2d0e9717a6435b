import pickle

import numpy as np
import PIL.Image
import pytest

from tests.augmentation.samples import BOXES, IMAGE, always
from weathersyn import WeathersynError
from weathersyn.effects import Compose, Sandstorm, WhiteFog

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")

CHW = torch.from_numpy(IMAGE).permute(2, 0, 1)


def target(form="XYXY"):
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(48, 64))
    return {
        "boxes": v2.ConvertBoundingBoxFormat(form)(boxes),
        "labels": torch.tensor([0, 1]),
        "names": ["person", "car"],
        "masks": tv_tensors.Mask(torch.ones(2, 48, 64, dtype=torch.uint8)),
        "orig_size": torch.tensor([48, 64]),
        "image_id": 7,
    }


@pytest.mark.parametrize(
    "image", [CHW, CHW / 255, tv_tensors.Image(CHW), PIL.Image.fromarray(IMAGE)], ids=["uint8", "float", "tv", "PIL"]
)
def test_every_kind_of_image_comes_back_as_it_came_with_the_same_weather(image):
    def drawn(image):
        torch.manual_seed(0)
        return pickle.loads(pickle.dumps(Sandstorm().as_torchvision()))(image)

    out = drawn(image)
    assert (type(out), getattr(out, "dtype", None)) == (type(image), getattr(image, "dtype", None))
    pixels = v2.functional.to_image(out)
    assert torch.equal((pixels * 255).round().byte() if pixels.is_floating_point() else pixels, drawn(CHW))
    red, green, blue = pixels.float().mean(dim=(1, 2))
    assert red > green > blue


@pytest.mark.parametrize("form", ["XYXY", "CXCYWH"])
def test_an_erased_object_leaves_the_whole_target(form):
    given = target(form)
    _, left = v2.Compose([always({"white_fog": {"intensity": 1}}).as_torchvision()])(CHW, given)
    assert torch.equal(left["boxes"], given["boxes"][1:])
    assert (left["boxes"].format, type(left["masks"])) == (given["boxes"].format, tv_tensors.Mask)
    assert (left["labels"].tolist(), left["names"], len(left["masks"])) == ([1], ["car"], 1)
    assert (left["orig_size"].tolist(), left["image_id"], len(given["labels"])) == ([48, 64], 7, 2)


def test_a_value_that_is_as_long_as_the_boxes_by_chance_is_not_cut():
    _, left = always({"white_fog": {"intensity": 1}}).as_torchvision()(CHW, target() | {"K": torch.eye(2)})
    assert (len(left["K"]), len(left["boxes"]), len(left["labels"])) == (2, 2, 2)


def test_a_step_in_a_compose_does_not_take_the_target_for_a_seed():
    image, left = v2.Compose([WhiteFog(intensity=1)])(CHW, target())
    assert (bool(image.min() > 200), len(left["boxes"])) == (True, 2)
    pipeline = v2.Compose([Sandstorm()])
    (first, label), (second, _) = (pipeline(PIL.Image.fromarray(IMAGE), 3) for _ in range(2))
    assert label == 3
    assert first != second
    assert isinstance(pipeline(PIL.Image.fromarray(IMAGE)), np.ndarray)
    assert pipeline(CHW).shape == CHW.shape
    assert torch.equal(Compose([]).as_torchvision()(CHW), CHW)


def test_what_cannot_work_is_refused(tmp_path):
    transform = Sandstorm().as_torchvision()
    with pytest.raises(WeathersynError, match="before Normalize"):
        transform(CHW / 50 - 1)
    with pytest.raises(WeathersynError, match="3 x H x W"):
        transform(CHW[None])
    with pytest.raises(WeathersynError, match=r"use as_torchvision\(\)"):
        Sandstorm()(IMAGE, target())
    with pytest.raises(WeathersynError, match="does not tell a transform which file"):
        always("depth_fog", depth={"maps": tmp_path}).as_torchvision()
