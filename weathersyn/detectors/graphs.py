"""Replaying a network's forward and backward passes as CUDA graphs.

A small detector launches a thousand short kernels a step, and Python takes longer to launch them than the GPU to run
them. `torch.cuda.make_graphed_callables` is not used: it hands its own buffers to autograd as the gradients, so the
next replay overwrites them before they are accumulated.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

_WARM_UP_PASSES = 2


class GraphedForward:
    """Stands in for a training model's `predict`. Batches of another shape than the first run as usual."""

    def __init__(self, model: nn.Module, predict: Callable[..., Any]) -> None:
        self._model, self._predict = model, predict
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._images: Tensor | None = None

    def __call__(self, images: Tensor) -> Any:
        if self._images is None:
            self._images = images.clone()
            self._capture()
        if images.shape != self._images.shape:
            return self._predict(images)
        self._images.copy_(images)
        self._forward.replay()
        replayed = iter(_Replayed.apply(self, self._weights[0]))
        leaves = [next(replayed) if learns else leaf for leaf, learns in zip(self._leaves, self._learns, strict=True)]
        return tree_unflatten(leaves, self._structure)

    def _capture(self) -> None:
        statistics = [buffer.clone() for buffer in self._model.buffers()]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_PASSES):
                outputs = [leaf for leaf in tree_flatten(self._predict(self._images))[0] if leaf.requires_grad]
                torch.autograd.grad(outputs, self._weights, list(map(torch.zeros_like, outputs)), allow_unused=True)
        torch.cuda.current_stream().wait_stream(stream)
        del outputs

        # "thread_local" lets the loader's thread go on pinning memory during the capture.
        self._forward, self._backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._forward, stream=stream, capture_error_mode="thread_local"):
            leaves, self._structure = tree_flatten(self._predict(self._images))
        outputs = [leaf for leaf in leaves if leaf.requires_grad]
        self._output_gradients = list(map(torch.zeros_like, outputs))
        with torch.cuda.graph(self._backward, self._forward.pool(), stream, capture_error_mode="thread_local"):
            gradients = torch.autograd.grad(outputs, self._weights, self._output_gradients, allow_unused=True)
            used = [(w, g) for w, g in zip(self._weights, gradients, strict=True) if g is not None]
            # Fused optimisers need each gradient laid out like its weight.
            self._gradients = [g if g.stride() == w.stride() else torch.empty_like(w).copy_(g) for w, g in used]
        self._weights = [weight for weight, _ in used]
        self._learns = [leaf.requires_grad for leaf in leaves]
        self._leaves = [leaf.detach() for leaf in leaves]
        for buffer, before in zip(self._model.buffers(), statistics, strict=True):
            buffer.copy_(before)  # the warm-up passes must not count as batches

    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(leaf.detach() for leaf, learns in zip(self._leaves, self._learns, strict=True) if learns)

    def accumulate(self, output_gradients: tuple[Tensor, ...]) -> None:
        torch._foreach_copy_(self._output_gradients, output_gradients)
        self._backward.replay()
        if self._weights[0].grad is None:
            for weight, gradient in zip(self._weights, torch._foreach_mul(self._gradients, 1), strict=True):
                weight.grad = gradient
        else:
            torch._foreach_add_([weight.grad for weight in self._weights], self._gradients)  # type: ignore[misc]


class _Replayed(torch.autograd.Function):
    """Joins the graphs to the loss. The one weight is passed only so that autograd records the call."""

    @staticmethod
    def forward(context: Any, graphed: GraphedForward, weight: Tensor) -> tuple[Tensor, ...]:
        context.graphed = graphed
        return graphed.outputs()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None]:
        context.graphed.accumulate(gradients)
        return None, None
