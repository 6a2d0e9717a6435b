from copy import deepcopy

import pytest
import torch
from ultralytics.cfg import get_cfg

from weathersyn.detectors.checkpoints import build_model
from weathersyn.detectors.layouts import LAYOUTS
from weathersyn.detectors.precision import run_in
from weathersyn.detectors.training.cuda_graphs import Graphed
from weathersyn.detectors.training.ultralytics.loss import FixedShapeLoss, padded_targets

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def network(name, classes=1):
    torch.manual_seed(0)
    return build_model(LAYOUTS[name]().describe(), {id: f"class{id}" for id in range(classes)})


def test_boxes_keep_their_precision_under_bf16():
    exact = network("cbam-yolov8n").eval()
    fast, frame = deepcopy(exact), torch.rand(1, 3, 64, 640)
    run_in(fast, torch.bfloat16, torch.device("cpu"))
    seen = []
    fast.model[0].register_forward_hook(lambda module, given, output: seen.append(output.dtype))
    with torch.no_grad():
        error = (fast(frame)[0] - exact(frame)[0])[:, :2].abs().max()
    assert seen == [torch.bfloat16]
    assert error < 0.3  # bf16 itself has steps of 4 at 600


@needs_cuda
@pytest.mark.parametrize("name", LAYOUTS)
def test_graphs_give_the_gradients_and_statistics_of_plain_passes(name):
    plain = network(name).cuda().double().train()
    graphed = deepcopy(plain)
    graphed.predict = Graphed(graphed.predict, graphed)
    outputs = {}  # alive during the next capture, as the trainer's last loss is
    for clear_first, batch in ((True, 4), (False, 4), (False, 3), (True, 3), (False, 4), (True, 4), (False, 4)):
        frames = torch.rand(batch, 3, 64, 64, device="cuda", dtype=torch.double)
        for model in (graphed, plain):
            if clear_first:
                model.zero_grad()
            output = outputs[model] = model(frames)
            (output["boxes"].square().mean() + output["scores"].square().mean()).backward()
        gradients = ({key: w.grad for key, w in m.named_parameters() if w.requires_grad} for m in (plain, graphed))
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(plain.state_dict(), graphed.state_dict(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("name", "classes"), [("cbam-yolov8n", 1), ("vpcw-yolo", 3)])
def test_the_fixed_shape_loss_equals_ultralytics(device, name, classes):
    model = network(name, classes).to(device).train()
    model.args = get_cfg()
    stock = model.init_criterion()
    ours = FixedShapeLoss(stock, Graphed) if device == "cuda" else FixedShapeLoss(stock)
    frames = torch.zeros(3, 3, 96, 160, device=device)
    shapes = model(frames)
    for counts in ([3, 0, 5], [0, 0, 0], [1, 17, 40], [16, 2, 2]):
        total = sum(counts)
        sizes = torch.rand(total, 2) ** 2 * 0.5 + 0.01  # many are tiny, and many overlap
        batch = {
            "img": frames,
            "batch_idx": torch.arange(3.0).repeat_interleave(torch.tensor(counts)),
            "cls": torch.randint(classes, (total, 1)).float(),
            "bboxes": torch.cat([torch.rand(total, 2) * 0.5 + 0.25, sizes], 1),
        }
        batch["targets"] = padded_targets(batch)
        batch = {key: value.to(device) for key, value in batch.items()}
        near = -torch.arange(16.0, device=device).repeat(4)[:, None] / 2  # boxes of a few cells, like the objects
        logits = [
            (torch.randn_like(shapes[key]) + bias).requires_grad_() for key, bias in (("boxes", near), ("scores", -2))
        ]
        results = []
        for criterion in (stock, ours):
            losses, items = criterion({"boxes": logits[0], "scores": logits[1], "feats": shapes["feats"]}, batch)
            results.append([losses, items, torch.autograd.grad(losses.sum(), logits, materialize_grads=True)])
        assert (results[0][1]["box_loss"] > 0.1) == bool(total)
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)
