"""Each block against a plain statement of its definition, in values and in gradients."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional
from ultralytics.nn.modules import C2f

from weathersyn.detectors.blocks import stock
from weathersyn.detectors.blocks.bilinear import CompactBilinear, TensorSketch
from weathersyn.detectors.blocks.c2f_st import C2fST
from weathersyn.detectors.blocks.cbam import CBAM
from weathersyn.detectors.blocks.eca import ECA
from weathersyn.detectors.blocks.elu import ELU
from weathersyn.detectors.blocks.fusion import Fusion
from weathersyn.detectors.blocks.ghost import Depthwise, GhostBottleneck
from weathersyn.detectors.blocks.hdrab import HDRAB
from weathersyn.detectors.blocks.rab import rab, rsab
from weathersyn.detectors.blocks.scconv import ChannelReconstruction, SCConv, SpatialReconstruction
from weathersyn.detectors.blocks.self_attention import SelfAttention
from weathersyn.detectors.blocks.spd import space_to_depth
from weathersyn.detectors.blocks.triplet import TripletAttention

C = 16


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def features(channels=C, height=6, width=10):
    return torch.randn(2, channels, height, width, dtype=torch.float64)


def shaken(block):
    """In float64, and away from the initial zeros and ones that would hide a term."""
    with torch.no_grad():
        for parameter in block.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return block.double()


def gap(x):
    return x.mean((2, 3), keepdim=True)


def z_pool(x):
    return torch.cat([x.amax(1, keepdim=True), x.mean(1, keepdim=True)], 1)


def gated(gate, x):
    return x * gate.conv.bn(gate.conv.conv(z_pool(x))).sigmoid()


def plain_sru(block, x):
    gamma = block.norm.weight.view(1, -1, 1, 1)
    soft = (block.norm(x) * gamma / gamma.sum()).sigmoid()
    a1, a2 = (torch.where(soft > 0.5, 1, soft) * x).chunk(2, 1)
    b1, b2 = (torch.where(soft > 0.5, 0, soft) * x).chunk(2, 1)
    return torch.cat([a1 + b2, a2 + b1], 1)


def plain_cru(block, x):
    upper, lower = block.squeeze_rich(x[:, : C // 2]), block.squeeze_cheap(x[:, C // 2 :])
    y1 = block.rich_grouped(upper) + block.rich_pointwise(upper)
    y2 = torch.cat([block.cheap_pointwise(lower), lower], 1)
    beta = torch.stack([gap(y1), gap(y2)]).softmax(0)
    return beta[0] * y1 + beta[1] * y2


def plain_triplet(block, x):
    swapped_height = gated(block.channel_width, x.transpose(1, 2)).transpose(1, 2)
    swapped_width = gated(block.height_channel, x.transpose(1, 3)).transpose(1, 3)
    return (gated(block.height_width, x) + swapped_height + swapped_width) / 3


def plain_c2f_st(block, x):
    parts = list(block.cv1(x).chunk(2, 1))
    for unit in block.m:
        parts.append(functional.gelu(unit.norm(unit.scconv(unit.cv1(parts[-1])))))
    return plain_triplet(block.attention, block.cv2(torch.cat(parts, 1)))


def plain_self_attention(block, x):
    f, g, h = (conv(x).flatten(2) for conv in (block.key, block.query, block.value))
    beta = torch.einsum("nci,ncj->nij", f, g).softmax(1)
    return x + block.gain * torch.einsum("nij,nci->ncj", beta, h).reshape(x.shape)


def plain_rab(block, x, attend=lambda attention, v: v * attention.conv(z_pool(v)).relu().sigmoid()):
    a = x + block.residual(x)
    b = a + block.residual(a)
    c = b + block.residual(b)
    d = a + c
    e = d + block.residual(d)
    return x + attend(block.attention, x + e)


def plain_hdrab(block, x):
    k1, k2, k3, k4, k5, k6, k7, k8 = block.dilated
    assert [conv.dilation[0] for conv in block.dilated] == [1, 2, 3, 4, 3, 2, 1, 1]
    p = k1(x).relu()
    q = x + k2(p)
    r = k3(q).relu()
    s = q + k4(r)
    t = s + k6(k5(s).relu() + r)
    u = t + k8(k7(t + q).relu() + p)
    return x + u * block.excite.mlp(gap(u)).sigmoid()


def plain_channel_attention(block, x):
    return x * (block.channel(gap(x)) + block.channel(x.amax((2, 3), keepdim=True))).sigmoid()


def plain_eca(block, x):
    means = functional.pad(gap(x).flatten(1), (1, 1))
    taps = block.across_channels.weight.flatten()
    return x * sum(tap * means[:, i : i + C] for i, tap in enumerate(taps)).sigmoid()[:, :, None, None]


def double_sum(sketch, a, b):
    """Over the second axis."""
    size = a.shape[1]
    (buckets_a, buckets_b), (signs_a, signs_b) = sketch.buckets.tolist(), sketch.signs.tolist()
    sums = [torch.zeros_like(a[:, 0])] * size
    for i in range(size):
        for j in range(size):
            n = (buckets_a[i] + buckets_b[j]) % size
            sums[n] = sums[n] + signs_a[i] * signs_b[j] * a[:, i] * b[:, j]
    return torch.stack(sums, 1)


def plain_cbp_g(block, x):
    def linear(conv, v):
        return conv.bn(conv.conv(v))

    def ghost(module, v, act):
        primary = act(linear(module.primary, v))
        return torch.cat([primary, act(linear(module.cheap, primary))], 1)

    expand, depthwise, excite, project = block.main
    a = linear(depthwise, ghost(expand, x, functional.elu))
    a = ghost(project, a * functional.hardsigmoid(excite.mlp(gap(a))), lambda v: v)
    b = linear(block.shortcut[1], linear(block.shortcut[0], x))
    z = double_sum(block.bilinear.sketch, a, b)
    u = z / (z.abs() + 1e-3).sqrt()
    return a + b + linear(block.bilinear.project, u / ((u**2).mean(1, keepdim=True) + 1e-6).sqrt())


DEFINITIONS = {
    "sru": (lambda: SpatialReconstruction(C), plain_sru),
    "cru": (lambda: ChannelReconstruction(C), plain_cru),
    "scconv": (lambda: SCConv(C), lambda block, x: plain_cru(block[1], plain_sru(block[0], x))),
    "triplet": (TripletAttention, plain_triplet),
    "c2f_st": (lambda: C2fST(C, 32, repeats=2), plain_c2f_st),
    "self-attention": (lambda: SelfAttention(C), plain_self_attention),
    "rab": (lambda: rab(C, bounded=False), plain_rab),
    "rsab": (lambda: rsab(C, bounded=False), lambda block, x: plain_rab(block, x, plain_self_attention)),
    "hdrab": (lambda: HDRAB(C, bounded=False), plain_hdrab),
    "cbam": (lambda: CBAM(C), lambda block, x: gated(block.spatial, plain_channel_attention(block, x))),
    "cbam channel": (lambda: CBAM(C, spatial=False), plain_channel_attention),
    "cbam spatial": (lambda: CBAM(C, channel=False), lambda block, x: gated(block.spatial, x)),
    "eca": (lambda: ECA(C), plain_eca),
    "elu": (ELU, lambda _, x: functional.elu(x)),
    "cbp-g": (lambda: GhostBottleneck(C, 5, 24, 12, 8, 2, True), plain_cbp_g),
}


@pytest.mark.parametrize("memory", [torch.contiguous_format, torch.channels_last], ids=["first", "last"])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_block_follows_its_definition(name, memory):
    build, definition = DEFINITIONS[name]
    block = shaken(build())
    x = features().contiguous(memory_format=memory).requires_grad_()
    found, expected = block(x), definition(block, x)
    torch.testing.assert_close(found, expected)
    variables, direction = [x, *block.parameters()], torch.randn_like(found)
    torch.testing.assert_close(*(torch.autograd.grad(y, variables, direction) for y in (found, expected)))


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (lambda: SCConv(64), 7_616),
        (TripletAttention, 300),
        (lambda: rsab(256, bounded=True), 1_262_401),
        *((lambda channels=channels: ECA(channels), size) for channels, size in ((32, 3), (64, 3), (128, 5), (256, 5))),
    ],
)
def test_parameter_count(build, count):
    assert sum(parameter.numel() for parameter in build().parameters()) == count


def test_scconv_keeps_the_scale_of_its_input():
    """One softmax over all channels, as in the most copied version, gives 0.003."""
    assert SCConv(64)(torch.randn(2, 64, 16, 16)).std() > 0.1


def test_scconv_gate_opens_for_half_of_the_values_and_trains_its_norm():
    block = SpatialReconstruction(64)
    assert torch.equal(block.norm.weight, torch.ones(64))
    x = torch.randn(2, 32, 16, 16).repeat(1, 2, 1, 1)
    x[:, 32:] = 0  # so that nothing crosses into the first half
    y = block(x)
    assert 0.45 < (y == x)[:, :32].float().mean() < 0.55
    y.square().sum().backward()
    assert block.norm.weight.grad[:32].all()
    assert block.norm.bias.grad[:32].all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_scconv_gates_are_right_in_16_bits(dtype):
    block, x = SpatialReconstruction(128), torch.randn(2, 128, 8, 8).to(dtype)
    expected = plain_sru(deepcopy(block).double(), x.double())
    wrong = (block.to(dtype)(x) - expected).abs() > 0.02 * expected.abs() + 1e-3
    assert wrong.float().mean() < 0.01


def test_scconv_refuses_a_width_that_it_cannot_split():
    with pytest.raises(ValueError, match="multiple of 8"):
        SCConv(12)


def test_c2f_st_with_neither_part_is_c2f_but_not_to_the_exporter():
    ours, theirs = C2fST(C, 32, scconv=False, triplet=False, repeats=2).double(), C2f(C, 32, 2).double()
    ours.load_state_dict(theirs.state_dict())
    x = features()
    torch.testing.assert_close(ours(x), theirs(x))
    assert not isinstance(ours, C2f)


def test_self_attention_starts_as_the_identity_and_survives_scores_beyond_fp16():
    block, x = SelfAttention(C), 1000 * features().float()
    assert torch.equal(block(x), x)
    nn.init.ones_(block.gain)
    with torch.autocast("cpu", torch.float16):
        assert block(x.half()).isfinite().all()
    assert block.half()(x.half()).isfinite().all()


def test_space_to_depth_order():
    x = features()
    grids = [x[:, :, row::2, column::2] for row, column in ((0, 0), (0, 1), (1, 0), (1, 1))]
    assert torch.equal(space_to_depth(x), torch.cat(grids, 1))


@pytest.mark.parametrize("channels", [7, 24, 40])
def test_tensor_sketch_is_the_double_sum(channels):
    sketch = TensorSketch(channels)
    a, b = torch.randn(2, 5, channels)
    torch.testing.assert_close(sketch(a, b), double_sum(sketch, a, b), atol=5e-5, rtol=0)
    assert not any(buffer.is_floating_point() for buffer in sketch.half().buffers())
    assert not torch.equal(*sketch.buckets)


def test_bilinear_pooling_ignores_autocast_and_has_a_slope_at_zero():
    block = CompactBilinear(C)
    block.project = nn.Identity()
    a, b = features().float(), features().float()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = block(a, b)
    assert torch.equal(mixed, block(a, b))
    zero = torch.zeros_like(a, requires_grad=True)
    block(zero, b).sum().backward()
    assert zero.grad.isfinite().all()


def test_strided_depthwise_keeps_the_autocast_type():
    block, x = Depthwise(C, 5, 2), features().bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        y = block(x)
    assert y.dtype == torch.bfloat16
    torch.testing.assert_close(y.float(), block.bn(block.conv(x.float())), atol=0.05, rtol=0)


def test_fusion_is_a_weighted_mean_that_drops_negative_weights():
    block = Fusion([C] * 4, "same", "coarser", "finer", "same").double()
    block.weights.data = torch.tensor([1.0, 2.0, 0.5, -1.0], dtype=torch.float64)
    same, coarser, finer = features(C, 5, 6), features(C, 3, 3), features(C, 10, 12)
    doubled = coarser.repeat_interleave(2, 2).repeat_interleave(2, 3)[:, :, :5]
    mean = (same + 2 * doubled + 0.5 * functional.max_pool2d(finer, 3, 2, 1)) / (3.5 + 1e-4)
    expected = block.pointwise.bn(block.pointwise.conv(block.depthwise(functional.silu(mean))))
    torch.testing.assert_close(block([same, coarser, finer, features(C, 5, 6)]), expected)


def test_rep_has_three_branches_and_fuses_into_one():
    block, x = shaken(stock.rep(C)), features()
    block(features())  # moves the running statistics
    block.eval()
    expected = (block.conv1(x) + block.conv2(x) + block.bn(x)).relu()
    torch.testing.assert_close(block(x), expected)
    block.fuse_convs()
    assert [tuple(parameter.shape) for parameter in block.parameters()] == [(C, C, 3, 3), (C,)]
    torch.testing.assert_close(block.forward_fuse(x), expected)


@pytest.mark.parametrize("build", [rab, rsab, HDRAB])
def test_the_bound_stops_growth_and_leaves_a_new_block_nearly_as_defined(build):
    bounded, literal, x = build(C, bounded=True), build(C, bounded=False), torch.randn(2, C, 6, 10) / 2
    literal.load_state_dict(bounded.state_dict())
    torch.testing.assert_close(bounded(x), literal(x), rtol=0.05, atol=0.1)
    with torch.no_grad():
        for weight in (*bounded.parameters(), *literal.parameters()):
            weight *= 30
    assert bounded(x).abs().max() < 30 < 1e5 < literal(x).abs().max()
