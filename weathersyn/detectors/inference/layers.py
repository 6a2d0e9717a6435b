"""Finding a torch network's feature maps by name, and reading them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from weathersyn.errors import WeathersynError, unknown

Layers = dict[str, nn.Module]


@contextmanager
def recording(layers: Layers, keep: Callable[[Any], Any]) -> Iterator[dict[str, list[Any]]]:
    """Yield, for each layer, what `keep` makes of its outputs. The layers come in the order in which they end."""
    outputs: dict[str, list[Any]] = defaultdict(list)

    def record(name: str, layer: nn.Module, inputs: Any, output: Any) -> None:
        outputs[name].append(keep(output))

    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(partial(record, name)))
        yield outputs


def spatial_layers(network: nn.Module, run: Callable[[], object], canvas: tuple[int, int]) -> Layers:
    """The layers that give one map of the canvas while `run` passes one image through the network."""

    def is_map(output: Any) -> bool:
        if not isinstance(output, Tensor) or output.ndim != 4:
            return False
        count, _, rows, columns = output.shape
        # Attention gives pooled and transposed tensors too. Strides round each side by up to a cell.
        return count == 1 and rows * columns > 1 and abs(rows * canvas[0] - columns * canvas[1]) <= max(canvas)

    layers = dict(network.named_modules())
    with recording(layers, is_map) as outputs:
        run()
    return {name: layers[name] for name, calls in outputs.items() if calls == [True]}


def outermost(names: Iterable[str]) -> list[str]:
    """Those that are not a part of another."""
    names = list(names)
    return [name for name in names if not any(name.startswith(f"{other}.") for other in names)]


def find_layer(name: str, layers: Layers) -> str:
    """By its full name, by its number in an Ultralytics network, or as the last one of its class."""
    of_class = [key for key, layer in layers.items() if type(layer).__name__.casefold() == name.casefold()]
    if found := [key for key in (name, f"model.{name}", *of_class[-1:]) if key in layers]:
        return found[0]
    listed = outermost(layers)
    allowed = f"Allowed: {', '.join(f'{key} ({type(layers[key]).__name__})' for key in listed)}"
    if parts := [key for key in layers if key not in listed]:
        allowed += f"; and their parts, such as {parts[0]}"
    raise WeathersynError(unknown("layer", name, layers, allowed))
