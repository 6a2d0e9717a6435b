"""Libraries that only some features need."""

import os
from importlib.util import find_spec
from pathlib import Path

from weathersyn.errors import WeathersynError


def require(*modules: str, extra: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise WeathersynError(
                f"this needs {module}, from the '{extra}' extra. In a clone of weathersyn: pip install \".[{extra}]\""
            )


def snapshot(repository: str) -> Path:
    """The local folder that holds the model's config.json. Its name is the revision."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, "config.json")).parent
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise WeathersynError(
            f"{repository}: no such folder here, and no such model on Hugging Face ({cause})"
        ) from None
