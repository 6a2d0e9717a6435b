"""Replaying a function's forward and backward passes as CUDA graphs.

A small detector launches a thousand short kernels a step, and Python takes longer to launch them than the GPU to run
them. `torch.cuda.make_graphed_callables` is not used: it hands its own buffers to autograd as the weights' gradients,
so the next replay overwrites them before they are accumulated.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

_WARM_UP_PASSES = 2
_MAX_SHARE_OF_MEMORY = 0.4
_TOLERANCE = 0.05


class Graphed:
    """Stands in for a function of tensors, with a pair of graphs for each shape of them.

    The results of a call hold until the next. `model` is the module whose weights the function uses, if any.
    """

    def __init__(
        self, function: Callable[..., Any], model: nn.Module | None = None, say: Callable[[str], None] | None = None
    ) -> None:
        self._function, self._model, self._say = function, model or nn.Module(), say
        self._captures: dict[tuple[torch.Size, ...], _Capture | None] = {}
        self._has_failed = False

    def __call__(self, *inputs: Tensor) -> Any:
        if self._has_failed or not torch.is_grad_enabled():
            return self._function(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._captures:
            self._captures[shapes] = self._checked_capture(inputs)
        return (self._captures[shapes] or self._function)(*inputs)

    def _checked_capture(self, inputs: tuple[Tensor, ...]) -> "_Capture | None":
        """Only if a step through it gives what a plain step does. The model is left as it was."""
        buffers, weights = list(self._model.buffers()), _learning(list(self._model.parameters()))
        statistics, gradients = [buffer.clone() for buffer in buffers], [weight.grad for weight in weights]
        # In another order than the captured ones, so that values which were frozen into the graph show.
        others = [tensor.detach().flip(0).requires_grad_(tensor.requires_grad) for tensor in inputs]
        expected = _step(self._function, others, weights)  # whose faults, such as too large a batch, are no graph's
        try:
            capture = _capture(self._function, self._model, inputs)
            if capture and not all(map(_agree, _step(capture, others, weights), expected)):
                raise RuntimeError("a step through them gives other numbers than a plain one")
        except RuntimeError as error:
            capture, self._has_failed = None, True
            self._captures.clear()
            if self._say:
                self._say(f"Going on without CUDA graphs: {str(error).partition(chr(10))[0]}")
        for buffer, before in zip(buffers, statistics, strict=True):
            buffer.copy_(before)  # these passes must not count as batches
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        return capture


def _step(function: Callable[..., Any], inputs: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
    """Each output, and then all gradients in one."""
    learning = [*_learning(inputs), *weights]
    for tensor in learning:
        tensor.grad = None
    outputs = _learning(tree_flatten(function(*inputs))[0])
    results = [output.detach().float().clone() for output in outputs]
    torch.stack([output.float().square().mean() for output in outputs]).sum().backward()
    gradients = [torch.zeros_like(tensor) if tensor.grad is None else tensor.grad for tensor in learning]
    return [*results, torch.cat([gradient.flatten().float() for gradient in gradients])]


def _agree(found: Tensor, expected: Tensor) -> bool:
    """Kernels that add in another order differ by far less. A plain step that overflows in fp16 tells nothing."""
    return bool(not expected.isfinite().all() or (found - expected).norm() <= _TOLERANCE * expected.norm())


def _capture(function: Callable[..., Any], model: nn.Module, inputs: tuple[Tensor, ...]) -> "_Capture | None":
    capture = _Capture(function, model, inputs)
    # A graph keeps its memory to itself. Work that needs so much is not held up by launches anyway.
    has_room = torch.cuda.max_memory_reserved() < _MAX_SHARE_OF_MEMORY * torch.cuda.mem_get_info()[1]
    with torch.cuda.stream(torch.cuda.current_stream()):  # a capture that fails leaves its own stream current
        return capture.record() if has_room else None


class _Capture:
    def __init__(self, function: Callable[..., Any], model: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        """Run the function a few times, so that libraries set themselves up outside the graph."""
        self._function, self._stream = function, torch.cuda.Stream()
        self._inputs = [tensor.detach().clone().requires_grad_(tensor.requires_grad) for tensor in inputs]
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # or what the plain step left would count as this one's
        with torch.cuda.stream(self._stream):
            for _ in range(_WARM_UP_PASSES):
                outputs = _learning(tree_flatten(function(*self._inputs))[0])
                self._differentiate(outputs, list(map(torch.zeros_like, outputs)))
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def _differentiate(self, outputs: list[Tensor], gradients: list[Tensor]) -> tuple[Tensor, ...]:
        return torch.autograd.grad(outputs, [*_learning(self._inputs), *self._weights], gradients, allow_unused=True)

    def record(self) -> "_Capture":
        # "thread_local" lets the loader's thread go on pinning memory meanwhile.
        self._forward, self._backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._forward, stream=self._stream, capture_error_mode="thread_local"):
            leaves, self._structure = tree_flatten(self._function(*self._inputs))
        self._output_gradients = list(map(torch.zeros_like, _learning(leaves)))
        with torch.cuda.graph(self._backward, self._forward.pool(), self._stream, capture_error_mode="thread_local"):
            gradients = iter(self._differentiate(_learning(leaves), self._output_gradients))
            self._input_gradients = [next(gradients) if tensor.requires_grad else None for tensor in self._inputs]
            used = [(w, g) for w, g in zip(self._weights, gradients, strict=True) if g is not None]
            # Fused optimisers need each gradient laid out like its weight.
            self._gradients = [g if g.stride() == w.stride() else torch.empty_like(w).copy_(g) for w, g in used]
        self._weights = [weight for weight, _ in used]
        self._leaves = [(leaf.detach(), leaf.requires_grad) for leaf in leaves]
        return self

    def __call__(self, *inputs: Tensor) -> Any:
        # This makes autograd record the call. A real weight would be tied to this stream, and break later captures.
        reason_to_record = torch.empty(0, requires_grad=True)
        replayed = iter(_Replayed.apply(self, reason_to_record, *inputs))
        return tree_unflatten([next(replayed) if learns else leaf for leaf, learns in self._leaves], self._structure)

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given)
        self._forward.replay()
        return tuple(leaf.detach() for leaf, learns in self._leaves if learns)

    def backward(self, output_gradients: tuple[Tensor, ...]) -> list[Tensor | None]:
        torch._foreach_copy_(self._output_gradients, output_gradients)
        self._backward.replay()
        if self._weights and self._weights[0].grad is None:
            for weight, gradient in zip(self._weights, torch._foreach_mul(self._gradients, 1), strict=True):
                weight.grad = gradient
        elif self._weights:
            earlier: list[Any] = [weight.grad for weight in self._weights]
            torch._foreach_add_(earlier, self._gradients)
        return self._input_gradients


def _learning(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.requires_grad]


class _Replayed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, capture: _Capture, reason_to_record: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        context.capture = capture
        return capture.forward(inputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *context.capture.backward(gradients)
