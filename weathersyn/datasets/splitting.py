"""Splitting so that related images stay together and every split gets its share of each class."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from weathersyn.datasets.model import Problem, Sample, left_out
from weathersyn.seeds import derive_seed
from weathersyn.splits import SPLITS, Split

Family = list[Sample]
"""Samples that must share a split."""


def families(samples: list[Sample], duplicates: Iterable[tuple[int, int]] = (), by_group: bool = True) -> list[Family]:
    """Join samples that share a group or a picture, directly or through others."""
    parent = list(range(len(samples)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = index = parent[parent[index]]
        return index

    first_of: dict[str, int] = {}
    grouped = [
        (first_of.setdefault(sample.group, i), i) for i, sample in enumerate(samples) if by_group and sample.group
    ]
    for a, b in (*grouped, *duplicates):
        parent[root(a)] = root(b)
    joined = defaultdict(list)
    for index, sample in enumerate(samples):
        joined[root(index)].append(sample)
    return list(joined.values())


def close_leaks(family: Family, problems: list[Problem]) -> Family:
    """Keep a family that spans splits on the test side alone. Members without a split take the family's."""
    placed = [sample for sample in family if sample.split]
    if not placed:
        return family
    keeper = max(placed, key=lambda sample: SPLITS.index(sample.split))
    kept = []
    for sample in family:
        if sample.split in (None, keeper.split):
            sample.split = keeper.split
            kept.append(sample)
        else:
            relation = (
                f"belongs with ({sample.group})"
                if sample.group and sample.group == keeper.group
                else "shows the same as"
            )
            reason = f"is in {sample.split} but {relation} {keeper.name} in {keeper.split}"
            problems.append(left_out(sample, "leak", reason))
    return kept


def draw_splits(families: list[Family], shares: Mapping[Split, float], seed: int) -> None:
    """Set the split of every sample, a whole family at a time.

    Families are lined up by their rarest class and dealt out in turn, each to the split that is furthest behind its
    share. Every stretch of the line, and so every class, is then shared out evenly.
    """
    shares = {split: share / sum(shares.values()) for split, share in shares.items() if share > 0}
    contents = [Counter(box.label for s in family for box in s.boxes if not box.ignore) for family in families]
    families_with = Counter(label for content in contents for label in content)

    def place_in_line(index: int) -> tuple[object, ...]:
        family, content = families[index], contents[index]
        rarest = min(((families_with[label], label) for label in content), default=(len(families), ""))
        lot = min(derive_seed(seed, "split", sample.name) for sample in family)
        # Large families go first, while small ones remain to even things out. Coarse sizes leave room for chance.
        return -(len(family).bit_length() // 2), rarest, -(content[rarest[1]].bit_length() // 3), lot

    dealt: dict[Split, list[Family]] = {split: [] for split in shares}
    counts = dict.fromkeys(shares, 0)
    for index in sorted(range(len(families)), key=place_in_line):
        total = sum(counts.values()) + len(families[index])
        split = max(shares, key=lambda split: shares[split] * total - counts[split])
        dealt[split].append(families[index])
        counts[split] += len(families[index])
    for split in reversed(SPLITS):
        richest = max(dealt.values(), key=len)
        if split in dealt and not dealt[split] and len(richest) > 1:
            dealt[split].append(richest.pop())
    for split, members in dealt.items():
        for family in members:
            for sample in family:
                sample.split = split
