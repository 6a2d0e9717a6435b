"""When a block may use a form that is faster on the CPU."""

import torch
from torch import Tensor


def runs_eagerly_on_cpu(x: Tensor) -> bool:
    """False during export too: an exported graph needs ordinary operators that do not depend on the image's size."""
    return x.is_cpu and not torch.jit.is_tracing()  # type: ignore[attr-defined]
