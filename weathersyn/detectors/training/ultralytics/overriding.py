"""Noticing that Ultralytics no longer has a method that we override, so that ours would never be called."""

import ultralytics
from ultralytics.utils.callbacks import default_callbacks

from weathersyn.errors import WeathersynError


def check_overrides(*classes: type) -> None:
    """Methods that are marked `@override` must exist in a base class, and those named `on_...` must be events."""
    for kind in classes:
        for name, method in vars(kind).items():
            is_gone = getattr(method, "__override__", False) and not any(hasattr(b, name) for b in kind.__bases__)
            if is_gone or (name.startswith("on_") and name not in default_callbacks):
                raise WeathersynError(
                    f"Ultralytics {ultralytics.__version__} has no {kind.__bases__[0].__name__}.{name}, which "
                    "weathersyn trains through. Upgrade weathersyn, or install the Ultralytics that it asks for"
                )
