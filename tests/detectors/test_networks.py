import json
import subprocess
import sys
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from pydantic import ValidationError
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from ultralytics import YOLO
from ultralytics.nn.modules import Conv, Detect
from ultralytics.nn.tasks import DetectionModel

from weathersyn.detectors.blocks.scconv import SpatialReconstruction
from weathersyn.detectors.layouts import LAYOUTS, CbamYolov8n, RstdetLite, VpcwYolo, yolov8n
from weathersyn.detectors.network import SAFE_CLASSES, Network
from weathersyn.errors import WeathersynError

VARIANTS = {
    f"{name} {row}": layout(**options) for name, layout in LAYOUTS.items() for row, options in layout.ablations.items()
} | {
    "rstdet-lite coarse": RstdetLite(stride4=False),
    "rstdet-lite panet": RstdetLite(neck="panet"),
    "cbam-yolov8n unreduced": CbamYolov8n(reduction=1),
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


def wake(model, size=(96, 96)):
    """A new network ignores its input in evaluation, and its self-attention. Give it live statistics and gains."""
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith(".gain"):
                parameter.fill_(0.5)
        model.train()(torch.rand(4, 3, *size))
    return model.eval()


@cache
def _awake(name):
    torch.manual_seed(0)
    return wake(Network(LAYOUTS[name]().describe(), nc=2))


@pytest.fixture(params=LAYOUTS)
def network(request):
    return deepcopy(_awake(request.param))


def test_layouts_need_no_torch():
    code = (
        "import sys; from weathersyn.detectors.layouts import LAYOUTS;"
        "[layout().describe() for layout in LAYOUTS.values()];"
        "assert not {'torch', 'ultralytics'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@pytest.mark.parametrize("variant", VARIANTS)
def test_description_is_plain_data_that_names_its_options(variant):
    description = VARIANTS[variant].describe()
    assert json.loads(json.dumps(description)) == description
    ours = description["weathersyn"]
    assert LAYOUTS[ours["name"]](**ours["options"]).describe() == description


def test_backbone_lengths():
    assert [len(layout().describe()["backbone"]) for layout in (VpcwYolo, RstdetLite, CbamYolov8n)] == [10, 17, 10]


@pytest.mark.parametrize("name", LAYOUTS)
def test_ablations_differ_and_are_documented(name):
    layout = LAYOUTS[name]
    assert len({str(layout(**options).describe()) for options in layout.ablations.values()}) == len(layout.ablations)
    manual = (Path(__file__).parents[2] / "docs" / "networks.md").read_text()
    assert not [word for word in (*layout.ablations, *layout.model_fields) if f"`{word}`" not in manual]


@pytest.mark.parametrize("options", [{"reduction": 0}, {"chanel": False}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValidationError):
        CbamYolov8n(**options)


@pytest.mark.parametrize(
    ("variant", "classes", "parameters", "fused"),
    [
        ("vpcw-yolo yolov8n", 80, 3_157_200, 3_151_904),
        ("cbam-yolov8n yolov8n", 4, 3_011_628, 3_006_428),
        ("vpcw-yolo +c2f-st", 4, 2_829_692, None),
        ("vpcw-yolo +spd", 4, 3_178_812, None),
        ("vpcw-yolo +stride4", 4, 3_085_816, None),
        ("vpcw-yolo +rsab", 4, 4_348_217, 4_342_535),
        ("cbam-yolov8n +cbam", 80, 3_168_728, 3_163_429),
        ("cbam-yolov8n +cbam", 1, 3_022_571, 3_017_368),
        ("cbam-yolov8n unreduced", 80, 3_330_428, None),
        ("rstdet-lite +rep", 2, 3_190_793, 3_153_678),
        ("rstdet-lite coarse", 2, 3_202_657, None),
    ],
)
def test_parameter_counts(variant, classes, parameters, fused):
    model = Network(VARIANTS[variant].describe(), nc=classes)
    assert count(model) == sum(layer.np for layer in model.model) == parameters
    assert fused is None or count(model.fuse(verbose=False)) == fused


def test_ghostnet_has_the_size_of_the_reference():
    assert count(Network(RstdetLite(cbp=False).describe()).model[:17]) == 2_515_908


def test_plain_layout_is_stock_yolov8n(monkeypatch):
    stock = wake(DetectionModel("yolov8n.yaml", verbose=False))
    monkeypatch.setattr(Conv, "default_act", nn.ReLU())  # as other stock models leave them
    monkeypatch.setattr(Detect, "legacy", False)
    ours = Network(yolov8n.plain())
    assert isinstance(Conv.default_act, nn.ReLU)
    assert Detect.legacy is False
    assert all(module.training for module in ours.modules())
    assert torch.equal(ours.model[-1].cv3[0][-1].bias, stock.model[-1].cv3[0][-1].bias)
    assert (ours.save, ours.stride.tolist()) == (sorted(set(stock.save)), stock.stride.tolist())
    ours.load_state_dict(stock.state_dict())
    images = torch.rand(2, 3, 64, 96)
    assert torch.equal(ours.eval()(images)[0], stock(images)[0])


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_parameter_gets_a_gradient(variant):
    model = Network(VARIANTS[variant].describe(), nc=2)
    for name, parameter in model.named_parameters():
        if name.endswith(".gain"):  # 0 until the first step
            nn.init.constant_(parameter, 0.5)
    outputs = model(torch.rand(2, 3, 64, 96))
    (outputs["boxes"].square().mean() + outputs["scores"].square().mean()).backward()
    learned = {name: parameter.grad for name, parameter in model.named_parameters() if ".dfl." not in name}
    assert not [name for name, gradient in learned.items() if gradient is None or not gradient.isfinite().all()]
    assert not [name for name, gradient in learned.items() if not gradient.any()]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[0].__setitem__(2, "CBAN"), r"layer 10: unknown block 'CBAN'. Did you mean 'CBAM'"),
        (lambda rows: rows[0].__setitem__(0, 99), "layer 10: cannot build CBAM"),
        (lambda rows: rows[0].__setitem__(1, 2), "layer 10: cannot build CBAM"),
        (list.pop, "must be Detect"),
    ],
)
def test_a_bad_description_is_the_users_error(change, message):
    description = CbamYolov8n().describe()
    change(description["head"])
    with pytest.raises(WeathersynError, match=message):
        Network(description)


def test_building_leaves_the_description_alone():
    description = CbamYolov8n().describe()
    model = Network(description, ch=1, nc=3)
    assert description == CbamYolov8n().describe()
    assert Network(model.yaml, ch=1).eval()(torch.rand(1, 1, 32, 32))[0].shape == (1, 7, 21)


def test_fusing_changes_no_output(network):
    images = torch.rand(2, 3, 64, 96, dtype=torch.float64)
    expected = network.double()(images)[0]
    torch.testing.assert_close(network.fuse(verbose=False)(images)[0], expected, atol=1e-7, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_16_bit_model_runs(network, dtype):
    outputs = network.to(dtype)(torch.rand(1, 3, 64, 64, dtype=dtype))[0]
    assert outputs.dtype == dtype
    assert outputs.isfinite().all()


def test_training_under_autocast_stays_in_16_bits_and_channels_last(network):
    def check(layer, _, output):
        assert output.dtype == torch.bfloat16, layer.type
        assert output.is_contiguous(memory_format=torch.channels_last), layer.type

    for layer in network.model[:-1]:
        layer.register_forward_hook(check)
    network.train().to(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = network(torch.rand(2, 3, 64, 64).contiguous(memory_format=torch.channels_last))
    (outputs["boxes"].mean() + outputs["scores"].mean()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters() if parameter.requires_grad)


@pytest.mark.parametrize("variant", ["vpcw-yolo +rsab", "rstdet-lite +rep", "vpcw-yolo rab-only", "vpcw-yolo eca-only"])
def test_a_step_never_touches_the_host(variant):
    """As a CUDA graph requires. Tensors on the meta device have no values to read."""

    class OnDevice(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            assert not isinstance(result, torch.Tensor) or result.is_meta, function
            return result

    model = Network(VARIANTS[variant].describe(), nc=2).to("meta")
    images = torch.empty(2, 3, 64, 64, device="meta")
    with pytest.MonkeyPatch.context() as patch, OnDevice():
        autocast = torch.autocast
        patch.setattr(torch, "autocast", lambda _, enabled: autocast("cpu", enabled=enabled))  # meta has none
        outputs = model(images)
        (outputs["boxes"].sum() + outputs["scores"].sum()).backward()


@pytest.mark.parametrize("neck", ["bifpn", "panet"])
@pytest.mark.parametrize(("height", "width"), [(48, 80), (64, 16)])
def test_rstdet_lite_takes_multiples_of_16(neck, height, width):
    outputs, maps = Network(RstdetLite(neck=neck).describe(), nc=1).eval()(torch.rand(1, 3, height, width))
    assert [x.shape[2:] for x in maps["feats"]] == [(height // stride, width // stride) for stride in (4, 8, 16)]
    assert outputs.isfinite().all()


@pytest.mark.filterwarnings("ignore")
def test_plain_ultralytics_predicts_and_exports(network, tmp_path):
    # SCConv's gate is a step at zero, which rounding can flip. A bias holds each channel far to one side of it.
    for gate in (module for module in network.modules() if isinstance(module, SpatialReconstruction)):
        gate.norm.bias.data[::2], gate.norm.bias.data[1::2] = 50, -50
    # At full gain, or on larger maps than its statistics came from, a random network magnifies rounding to pixels.
    for norm in (module for module in network.modules() if isinstance(module, nn.BatchNorm2d)):
        norm.weight.data.fill_(0.3)
    wake(network, (160, 160))
    path = tmp_path / "network.pt"
    torch.save({"model": network, "train_args": {"task": "detect"}}, path)
    needed = {name for name in torch.serialization.get_unsafe_globals_in_checkpoint(path) if "weathersyn" in name}
    assert needed <= {f"{kind.__module__}.{kind.__name__}" for kind in SAFE_CLASSES}
    torch.serialization.add_safe_globals(SAFE_CLASSES)

    photo = np.random.default_rng(0).integers(256, size=(45, 96, 3), dtype=np.uint8)
    assert len(YOLO(path).predict(photo, imgsz=96, conf=1e-6, verbose=False, device="cpu")[0].boxes)

    exported = YOLO(path).export(format="onnx", imgsz=64, dynamic=True, simplify=False, device="cpu")
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    stride = int(network.stride.max())
    for size in ((64, 64), (3 * stride, 5 * stride)):
        images = torch.rand(2, 3, *size, generator=torch.manual_seed(0))
        found, expected = torch.from_numpy(session.run(None, {"images": images.numpy()})[0]), network(images)[0]
        torch.testing.assert_close(found[:, :4], expected[:, :4], atol=0.1, rtol=0)
        torch.testing.assert_close(found[:, 4:], expected[:, 4:], atol=1e-6, rtol=0.02)


@pytest.mark.filterwarnings("ignore")
def test_the_exported_gate_opens_at_the_same_positions(tmp_path):
    half = (torch.rand(1, 16, 4, 8) + 0.1) * torch.randn(1, 16, 4, 8).sign()
    features = torch.cat([half, -half], 2)  # a mean of zero, and no value near it
    torch.onnx.export(gate := SpatialReconstruction(16), (features,), tmp_path / "gate.onnx", dynamo=False)
    session = onnxruntime.InferenceSession(tmp_path / "gate.onnx", providers=["CPUExecutionProvider"])
    [found] = session.run(None, {session.get_inputs()[0].name: features.numpy()})
    torch.testing.assert_close(torch.from_numpy(found), gate(features))
