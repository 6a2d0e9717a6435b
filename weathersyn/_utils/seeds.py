"""Seeds that depend on their inputs alone: not on the process, the platform or the order of work."""

from hashlib import blake2b


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed from a parent seed and the names that tell this use of it from every other."""
    text = "\0".join(map(str, parts)).encode(errors="surrogateescape")
    return int.from_bytes(blake2b(text, digest_size=8).digest()) >> 1


def frame_seed(seed: int, frame: int) -> int:
    """Another for each frame of a video. That of the first is a still image's."""
    return derive_seed(seed, frame) if frame else seed
