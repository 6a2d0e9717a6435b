import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from weathersyn.datasets.duplicates.relations import relate
from weathersyn.datasets.duplicates.scene_records import record_of
from weathersyn.datasets.model import Box, Sample
from weathersyn.datasets.splitting import draw_splits

shares = st.sampled_from([{"train": 0.7, "val": 0.1, "test": 0.2}, {"train": 0.5, "test": 0.5}])
seeds = st.integers(0, 1000)


def sample(name, labels=(), group=None):
    return Sample(name, None, 9, 9, [Box(label, 0, 0, 1, 1) for label in labels], group=group)


def families(samples, hashes=()):
    records = [record_of(one) for one in samples]
    for record, digest in zip(records, hashes, strict=False):
        record.sha256 = digest
    return [[samples[index] for index in family] for family in relate(records).families]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), shares, seeds)
def test_each_class_is_shared_out_to_within_two_images(counts, shares, seed):
    samples = [sample(f"{id}/{n}", [str(id), "common"]) for id, count in enumerate(counts) for n in range(count)]
    samples += [sample(f"plain/{n}", ["common"]) for n in range(20)]
    draw_splits(families(samples), shares, seed)
    for id, count in enumerate(counts):
        found = Counter(s.split for s in samples if s.boxes[0].label == str(id))
        assert all(abs(found[split] - share * count) < 2 for split, share in shares.items())


@given(shares, seeds)
def test_a_rare_class_reaches_every_split_among_groups_of_mixed_sizes(shares, seed):
    rng = random.Random(seed)
    samples = [
        sample(f"{group}/{n}", ["car"] * rng.randrange(4) + ["bus"] * (group < 20 and n == 0), str(group))
        for group in range(200)
        for n in range(rng.choice([1, 1, 2, 3, 8]))
    ]
    draw_splits(families(samples), shares, seed)
    assert len({(s.group, s.split) for s in samples}) == 200
    images, buses = (
        Counter(s.split for s in samples),
        Counter(s.split for s in samples for b in s.boxes if b.label == "bus"),
    )
    for split, share in shares.items():
        assert abs(images[split] / len(samples) - share) < 0.02
        assert buses[split] > 0
        assert abs(buses[split] - share * 20) <= 3


def test_relations_chain_through_groups_duplicates_and_roboflow_names():
    samples = [sample("a", group="v"), sample("b", group="v"), sample("p.rf.1.jpg"), sample("p.rf.2.jpg", group="w")]
    assert [len(family) for family in families([*samples, sample("alone")], "abbcd")] == [4, 1]
