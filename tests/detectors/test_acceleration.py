from copy import deepcopy

import pytest
import torch

from weathersyn.detectors.checkpoints import build_model
from weathersyn.detectors.graphs import GraphedForward
from weathersyn.detectors.layouts import LAYOUTS
from weathersyn.detectors.precision import run_in


def network(name):
    torch.manual_seed(0)
    return build_model(LAYOUTS[name]().describe(), {0: "a"})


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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", LAYOUTS)
def test_graphs_give_the_gradients_and_statistics_of_plain_passes(name):
    plain = network(name).cuda().double().train()
    graphed = deepcopy(plain)
    graphed.predict = GraphedForward(graphed, graphed.predict)
    for clear_first, batch in ((True, 4), (False, 4), (False, 3), (True, 3), (False, 4), (True, 4), (False, 4)):
        frames = torch.rand(batch, 3, 64, 64, device="cuda", dtype=torch.double)
        for model in (plain, graphed):
            if clear_first:
                model.zero_grad()
            output = model(frames)
            (output["boxes"].square().mean() + output["scores"].square().mean()).backward()
        gradients = ({key: w.grad for key, w in m.named_parameters() if w.requires_grad} for m in (plain, graphed))
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(plain.state_dict(), graphed.state_dict(), rtol=1e-4, atol=1e-5)
