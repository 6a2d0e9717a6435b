"""Notes on what is going on, for the `weathersyn` logger and for a terminal."""

import logging
import sys
from typing import TextIO

from tqdm import tqdm

logger = logging.getLogger("weathersyn")


def note(text: str, *, show: bool, file: TextIO | None = None) -> None:
    """Log at INFO. With `show`, what no handler takes is written above the progress bars, on standard error."""
    logger.info("%s", text)
    if show and not (logger.isEnabledFor(logging.INFO) and logger.hasHandlers()):
        tqdm.write(text, file=file or sys.stderr)
        (file or sys.stderr).flush()
