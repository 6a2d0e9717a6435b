"""Libraries that only some features need, loaded so that they call nobody unasked."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from weathersyn.errors import WeathersynError


def require(*modules: str, extra: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise WeathersynError(
                f"this needs {module}, from the '{extra}' extra. In a clone of weathersyn: pip install \".[{extra}]\""
            )


def snapshot(repository: str) -> Path:
    """The local folder that holds the model's config.json. Its name is the revision."""
    with environment(HF_HUB_DISABLE_TELEMETRY="1"):  # which is read on import
        from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, "config.json")).parent
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise WeathersynError(
            f"{repository}: no such folder here, and no such model on Hugging Face ({cause})"
        ) from None


def import_extra(module: str) -> ModuleType:
    """Import a module of an optional library, whose extra has the library's name."""
    extra = module.partition(".")[0]
    if sys.modules.get(module):  # effects ask for each image, and from several threads
        return import_module(module)
    try:
        with environment(NO_ALBUMENTATIONS_UPDATE="1"):  # or importing Albumentations asks PyPI for a newer release
            return import_module(module)
    except (ImportError, AttributeError) as error:  # the original imgaug raises AttributeError on NumPy 2
        raise WeathersynError(
            f'{extra} cannot be imported ({error}). In a clone of weathersyn, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set environment variables, and afterwards undo every change, also those that a library made meanwhile."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
