"""File names for written images: safe on every system, and unique without overwriting."""

import re
from collections import Counter

from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample
from weathersyn.datasets.paths import fold, stem_of

_UNSAFE = re.compile(r'[\x00-\x1f\x7f\x85\u2028\u2029<>:"/\\|?*]|^[.\s]|\s$')
_MAX_STEM_BYTES = 160


def is_safe_stem(stem: str) -> bool:
    return bool(stem) and not _UNSAFE.search(stem.rstrip())


def unique_stems(samples: list[Sample]) -> list[str]:
    """Each image's own stem. Namesakes get a tag made from their path, which no other image can change."""
    stems = [_UNSAFE.sub("_", stem_of(s.name)).encode()[:_MAX_STEM_BYTES].decode(errors="ignore") for s in samples]
    uses = Counter(map(fold, stems))
    for index, (sample, stem) in enumerate(zip(samples, stems, strict=True)):
        if uses[fold(stem)] > 1 or not stem:
            attempt = 0
            while fold(tagged := f"{stem}-{derive_seed(sample.name, attempt) % 16**8:08x}") in uses:
                attempt += 1
            uses[fold(tagged)] = 1
            stems[index] = tagged
    return stems
