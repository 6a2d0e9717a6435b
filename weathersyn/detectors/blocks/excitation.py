"""Squeeze-and-excitation: weighting channels by their means."""

from torch import Tensor, nn

from weathersyn.detectors.blocks.pooling import HEIGHT, WIDTH, mean_over


def bottleneck_mlp(channels: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, hidden: int, gate: nn.Module) -> None:
        super().__init__()
        self.mlp = bottleneck_mlp(channels, hidden)
        self.gate = gate

    def forward(self, x: Tensor) -> Tensor:
        weights: Tensor = self.gate(self.mlp(mean_over(x, HEIGHT, WIDTH)))
        return x * weights
