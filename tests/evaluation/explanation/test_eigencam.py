import numpy as np
import pytest
import torch
from pytorch_grad_cam.utils.image import scale_cam_image
from pytorch_grad_cam.utils.svd_on_activations import get_2d_projection, get_2d_projection_with_sign_correction
from torchvision.models import get_model

from tests.evaluation.explanation.patches import PATCH, patch_model, scene
from tests.helpers import put
from weathersyn import WeathersynError, explain
from weathersyn.datasets.model import Box, Sample
from weathersyn.detectors.inference.base import Placement
from weathersyn.detectors.inference.models import Inference, resolve
from weathersyn.evaluation.explanation.eigencam import eigencam, first_component
from weathersyn.evaluation.explanation.explain import Request, explain_test_set
from weathersyn.evaluation.explanation.heat import share_inside
from weathersyn.evaluation.explanation.panels import Panel
from weathersyn.evaluation.explanation.result import HeatTally
from weathersyn.evaluation.explanation.scenes import read_test_set

NOTHING = np.empty((0, 6), np.float32)


def activations(*shape, seed=0):
    rng = np.random.default_rng(seed)
    pattern = rng.normal(size=(shape[0], 1, 1)) * rng.exponential(size=shape[1:])
    return (pattern + rng.normal(3, 0.5, shape)).astype(np.float32)


@pytest.mark.parametrize("shape", [(64, 5, 7), (8, 12, 16)])
def test_the_component_is_grad_cams_up_to_its_sign(shape):
    features = activations(*shape)
    ours, theirs = first_component(features), get_2d_projection(features[None])[0]
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum()), theirs, atol=2e-3)


def test_without_detections_the_heat_is_grad_cams_with_its_sign_correction():
    maps, size = [activations(16, 6, 8), -activations(16, 3, 4, seed=1)], (64, 48)
    layers = [scale_cam_image(get_2d_projection_with_sign_correction(one[None]).clip(0), size)[0] for one in maps]
    ours = eigencam(maps, Placement(size, size, (0, 0), size), NOTHING, size)
    np.testing.assert_allclose(ours, np.mean(layers, 0) / np.mean(layers, 0).max(), atol=0.02)


@pytest.mark.parametrize("polarity", [1.0, -1.0])
def test_the_heat_lies_on_the_evidence_whatever_its_sign_and_the_padding(dataset, polarity):
    test_set = read_test_set(dataset, ["clear"])
    result = explain_test_set(test_set, [patch_model(polarity)], Request(), progress=False)
    heat = result.summary["models"]["patch"]["conditions"]["clear"]["heat"]
    assert heat["share"] > 0.8
    assert heat["share_ci"][0] <= heat["share"] <= heat["share_ci"][1]
    assert (heat["chance"], heat["images"]) == (pytest.approx(1 / 12, abs=0.01), 10)
    weights = result.panels[0].heat / result.panels[0].heat.sum()
    centre = weights.sum(0) @ (np.arange(192) + 0.5), weights.sum(1) @ (np.arange(64) + 0.5)
    assert centre == pytest.approx((128, 32), abs=0.5)


def test_an_object_that_fills_most_of_the_image_still_gets_the_heat():
    features, size = np.zeros((2, 4, 4), np.float32), (40, 40)
    features[0, :, :3] = 1
    heat = eigencam([features], Placement(size, size, (0, 0), size), np.float32([[0, 0, 30, 40, 0.9, 0]]), size)
    assert (heat[20, 10], heat[20, 39]) == (1, 0)


@pytest.mark.parametrize("value", [0.1, np.nan])
def test_a_layer_that_tells_nothing_gives_no_heat(value):
    size = 40, 2
    heat = eigencam([np.full((3, 2, 7), value, np.float32)], Placement(size, size, (0, 19), (40, 40)), NOTHING, size)
    assert heat.shape == (2, 40)
    assert not heat.any()


def test_the_share_counts_overlaps_once_and_ignore_regions_neither_way():
    boxes = [Box("a", 0, 0, 40, 100), Box("a", 20, 0, 60, 100), Box("a", 40, 0, 100, 100, ignore=True)]
    sample, heat = Sample("s", None, 200, 100, boxes), np.ones((5, 10), np.float32)
    assert share_inside(heat, sample) == pytest.approx((3 / 8, 3 / 8))
    heat[:, :3] = 5
    assert share_inside(heat, sample) == pytest.approx((15 / 20, 3 / 8))
    assert share_inside(heat * 0, sample) is None
    assert share_inside(heat, Sample("s", None, 200, 100, boxes[2:])) is None


@pytest.mark.parametrize(("follows", "share", "shuffled"), [(True, 1, 0), (False, 0.1, 0.1)])
def test_the_shuffled_share_tells_heat_that_follows_objects_from_heat_that_stays(follows, share, shuffled):
    tally = HeatTally()
    for index in range(10):
        heat, hot = np.zeros((64, 640), np.float32), index * follows
        heat[:, 64 * hot + 20 : 64 * hot + 44] = 1
        sample = Sample("s", None, 640, 64, [Box("a", 64 * index, 0, 64 * index + 64, 64)])
        tally.add(Panel(str(index), "fog", "m", sample, [], heat))
    mean = tally.mean("m", "fog", seed=0)
    assert (mean["share"], mean["chance"], mean["shuffled"]) == pytest.approx((share, 0.1, shuffled), abs=1e-3)


def small_rtdetr(description):
    backbone = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(4)]
    return description | {"backbone": backbone, "head": [[[1, 2, 3], 1, "RTDETRDecoder", ["nc"]]]}


@pytest.mark.parametrize(
    ("model", "kinds"),
    [("vpcw-yolo", ["SPPF"]), ("cbam-yolov8n", ["SPPF"]), ("yolo12n", ["A2C2f"]), ("rstdet-lite", ["GhostBottleneck"])],
)
def test_the_default_layer_is_sppf_or_the_backbones_last(untrained, model, kinds):
    detector, image = resolve("m", untrained(model), Inference(device="cpu")).open(), scene(0, size=(64, 64))
    layers = detector.choose_layers(image)
    assert [type(detector.module.get_submodule(name)).__name__ for name in layers] == kinds
    assert [one.shape[1:] for one in detector.activations(image, layers)[1]] == [(3, 3)]


def test_rtdetr_is_read_at_its_input_projections(untrained, tmp_path):
    result = explain(put(tmp_path / "a.png", scene(0)), {"m": untrained("rtdetr-l", small_rtdetr)}, device="cpu")
    assert result.summary["models"]["m"]["layers"] == [f"model.4.input_proj.{level}" for level in range(3)]
    assert result.panels[0].heat.shape == (64, 192)


def test_torchvision_is_read_at_the_end_of_its_body_without_its_padding():
    torch.manual_seed(0)
    model = get_model("fasterrcnn_mobilenet_v3_large_320_fpn", weights_backbone=None, num_classes=2)
    model.classes, model.rpn._post_nms_top_n["testing"] = ["", "person"], 4
    detector = resolve("m", model, Inference(144, "cpu", full_precision=True)).open()
    assert detector.choose_layers(scene(0)) == ["backbone.body.16"]
    assert detector.placement(scene(0)) == ((192, 64), (144, 48), (0, 0), (160, 64))


def test_layers_by_name_number_and_class(yolov8n):
    detector, image = resolve("m", yolov8n, Inference(device="cpu")).open(), scene(0, PATCH)
    assert detector.choose_layers(image) == ["model.9"]
    assert detector.choose_layers(image, ["model.4.cv1", "6", "C2f"]) == ["model.4.cv1", "model.6", "model.21"]
    assert not any(layer._forward_hooks for layer in detector.module.modules())


@pytest.mark.parametrize("name", ["spff", "model.22"])
def test_an_unknown_layer_or_one_without_a_map_lists_the_valid_ones(dataset, yolov8n, name):
    with pytest.raises(WeathersynError, match=rf"yolov8n: unknown layer '{name}'.*model\.9 \(SPPF\), model\.10"):
        explain(dataset, yolov8n, layer=name, device="cpu")
