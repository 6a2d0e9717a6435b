from copy import deepcopy

import pytest
import torch
from torch.nn import functional
from ultralytics.nn.tasks import DetectionModel

from weathersyn.detectors.layouts import CbamYolov8n, RstdetLite, VpcwYolo
from weathersyn.detectors.network import Network
from weathersyn.detectors.transfer import restore, transfer
from weathersyn.errors import WeathersynError


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def trained(model):
    """Every tensor moves from its initial value, so that one left out shows."""
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and ".dfl." not in name:
            tensor.add_(0.02 * torch.rand_like(tensor) - 0.01)
    return model.eval()


def stock(name, nc=80):
    return DetectionModel(f"{name}.yaml", nc=nc, verbose=False)


def ours(layout, nc=80):
    return Network(layout.describe(), nc=nc).eval()


def same(first, second):
    first, second = first.state_dict(), second.state_dict()
    return list(first) == list(second) and all(map(torch.equal, first.values(), second.values()))


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.fixture(scope="module")
def yolov8n():
    torch.manual_seed(1)
    model = trained(stock("yolov8n"))
    model.names = {0: "person", 1: "bicycle", 2: "car"} | {index: f"thing {index}" for index in range(3, 80)}
    return model


def test_cbam_yolov8n_gets_everything_but_its_attention(yolov8n):
    target = ours(CbamYolov8n())
    assert transfer(yolov8n, target) == 3_157_200 / 3_168_728
    for attention in target.model[10:13]:
        attention.forward = lambda x: x
    images = torch.rand(1, 3, 64, 96)
    assert torch.equal(target(images)[0], yolov8n(images)[0])


def test_vpcw_yolo_gets_each_layer_in_its_role(yolov8n):
    target = ours(VpcwYolo())
    before = deepcopy(target)
    share = transfer(yolov8n, target)
    old, new = yolov8n.model, target.model
    assert all(same(old[i], new[j]) for i, j in [(0, 0), (2, 2), (4, 4), (6, 6), (8, 8), (9, 9), (16, 23), (19, 26)])
    for index in (1, 3, 5, 7):
        x = torch.rand(1, old[index].conv.in_channels, 8, 8)
        torch.testing.assert_close(new[index].unstrided(x)[:, :, ::2, ::2], old[index](x))
    for i, j in [(12, 13), (15, 16), (18, 25), (21, 28)]:
        assert all(same(old[i].get_submodule(part), new[j].get_submodule(part)) for part in ("cv1", "cv2", "m.0.cv1"))
    assert all(same(before.model[index], new[index]) for index in (10, 19, 20, 22))
    levels = [(old[-1].cv2, new[-1].cv2), (old[-1].cv3, new[-1].cv3)]
    assert all(same(offered, branches[1:]) for offered, branches in levels)
    assert same(before.model[-1].cv2[0], new[-1].cv2[0])
    assert round(share * count(target)) == 2_028_560 + count(old[-1])  # the first is 47% of the four-class network


def test_a_norm_never_comes_without_its_kernel(yolov8n):
    target = ours(RstdetLite())
    before = deepcopy(target)
    assert transfer(yolov8n, target) < 0.03
    assert same(before.model[:-1], target.model[:-1])  # though the two stems have one shape
    assert same(before.model[-1].cv3, target.model[-1].cv3)
    assert all(same(old[0], new[0]) for old, new in zip(before.model[-1].cv2, target.model[-1].cv2, strict=True))


def test_between_ablations():
    source, target = trained(ours(RstdetLite(cbam=False, rep=False))), ours(RstdetLite())
    added = [layer for layer in target.model if layer.type in ("CBAM", "REP")]
    assert transfer(source, target) == pytest.approx(1 - sum(map(count, added)) / count(target))
    for layer in added:
        layer.forward = lambda x: x
    images = torch.rand(1, 3, 64, 96)
    assert torch.equal(target(images)[0], source(images)[0])


def test_from_ours_to_stock_and_between_equals():
    source, twin, plain = trained(ours(CbamYolov8n())), ours(CbamYolov8n()), stock("yolov8n")
    assert transfer(source, twin) == transfer(source, plain) == 1
    assert same(source, twin)
    assert same(source.model[-1], plain.model[-1])


def test_another_stock_family_gives_only_the_layers_wired_as_yolov8n():
    source, target = trained(stock("yolo11n")), ours(CbamYolov8n())
    before = deepcopy(target)
    assert transfer(source, target) == count(target.model[:2]) / count(target)
    assert same(before.model[2:], target.model[2:])


@pytest.mark.parametrize("build", [lambda: stock("yolov8n", 2), lambda: ours(CbamYolov8n(), 2)], ids=["stock", "ours"])
def test_classes_are_matched_by_name(yolov8n, build):
    untouched, target = deepcopy(yolov8n), build().eval()
    target.names = {0: "Car", 1: "person"}
    assert transfer(yolov8n, target) > 0.99
    x = functional.silu(torch.randn(1, 64, 4, 4))
    torch.testing.assert_close(target.model[-1].cv3[0](x), yolov8n.model[-1].cv3[0](x)[:, [2, 0]])
    assert same(yolov8n, untouched)


@pytest.mark.parametrize(
    ("source", "target"),
    [("yolov8n", "yolov8n"), ("yolo26n", "yolo26n"), ("yolo11n", "yolov8n"), ("yolov8n", None)],
)
def test_the_description_and_the_state_rebuild_a_model_after_transfer(source, target):
    model, fresh = (stock(target, 2) if target else ours(CbamYolov8n(), 2) for _ in range(2))
    transfer(trained(stock(source)), model)
    restore(fresh, model.state_dict())
    images = torch.rand(1, 3, 64, 64)
    assert same(model, fresh)
    assert torch.equal(model.eval()(images)[0], fresh.eval()(images)[0])


def test_fused_weights_are_refused(yolov8n):
    with pytest.raises(WeathersynError, match="fused"):
        transfer(deepcopy(yolov8n).fuse(verbose=False), ours(CbamYolov8n()))
