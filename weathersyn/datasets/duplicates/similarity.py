"""Comparing thumbnails: finding the altered copies of a picture, and telling whether two frames show one view."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn.datasets.duplicates.fingerprints import SIDE

Thumbnails = NDArray[np.uint8]
Floats = NDArray[np.float32]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

SEARCH_VERSION = 1
"""To be raised whenever `find_copies` could find others, since what it found is cached."""
_COPY_CORRELATION = 0.91
"""Altered copies of a photo lie near 0.98, and the most alike of a few thousand unrelated street photos near 0.8."""
_PLAIN_CORRELATION = 0.97
_LEAST_DETAILED_CELLS = 120
_STILL_CELLS = 0.7
_EXACT_DIFFERENCE = 12
"""Of a thumbnail's 255 levels."""
_MAX_WARP = np.array([2.5, 0.25], np.float32)
_ALIGNMENT_STEPS = 5
_MAX_PAN_CELLS = 4
_MIRRORED_VIEW = 0.7
"""A weaker match of a mirror image is chance."""

_FREQUENCIES = 8
_CANDIDATES = 3
_CANDIDATE_CORRELATION = 0.6
_TREES = 8
_LEAF_SIZE = 256
_ONE_LEAF_SIZE = 2048
_BATCH = 256

_CELLS = np.arange(SIDE, dtype=np.float32)
_FROM_CENTRE = _CELLS - _CELLS.mean()
_BLUR = np.exp(-((_CELLS[:, None] - _CELLS) ** 2) / 4.5)
_BLUR /= _BLUR.sum(axis=1, keepdims=True)
_SLOPE = np.gradient(np.eye(SIDE, dtype=np.float32), axis=0)
_COSINES = np.cos(np.pi / SIDE * _CELLS[:_FREQUENCIES, None] * (_CELLS + 0.5))
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)
_SUBCELLS = 32
_OFFSETS = np.arange((SIDE - 1) * _SUBCELLS + 1, dtype=np.float32)[:, None] / _SUBCELLS - _CELLS
_LANCZOS = np.sinc(_OFFSETS) * np.sinc(_OFFSETS / 3) * (np.abs(_OFFSETS) < 3)
_LANCZOS /= _LANCZOS.sum(axis=1, keepdims=True)


def stacked(thumbnails: Sequence[bytes]) -> Thumbnails:
    return np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, SIDE, SIDE)


class Copy(NamedTuple):
    first: int
    second: int
    is_turned: bool
    """Or mirrored."""
    is_exact: bool
    """Whether no part of the picture differs, as it would where something has moved."""


def find_copies(thumbnails: Thumbnails) -> Iterator[Copy]:
    """Pairs that show the same picture, though it may be mirrored, turned, cropped a little, or of another tone."""
    first, second, orientation = _candidates(thumbnails)
    for turn in range(8):
        for batch in _batches(np.flatnonzero(orientation == turn)):
            is_copy, is_exact = _compare(thumbnails[first[batch]], _oriented(thumbnails[second[batch]], turn))
            for pair, exact in zip(batch[is_copy], is_exact[is_copy].tolist(), strict=True):
                yield Copy(int(first[pair]), int(second[pair]), turn > 0, exact)


def are_identical(thumbnails: Thumbnails, first: Ints, second: Ints) -> Flags:
    """Whether no part of each pair's picture differs."""
    batches = _batches(np.arange(len(first)))
    return np.concatenate(
        [np.empty(0, bool), *(_compare(thumbnails[first[b]], thumbnails[second[b]])[1] for b in batches)]
    )


def _batches(rows: Ints) -> list[Ints]:
    return [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]


def _oriented(pictures: NDArray[np.generic], turn: int) -> NDArray[np.generic]:
    """One of the eight ways to mirror and turn a square."""
    pictures = pictures.swapaxes(1, 2) if turn & 4 else pictures
    return pictures[:, :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]


def _detail(thumbnails: NDArray[np.generic]) -> Floats:
    """Without the broad shading, such as a bright sky over a dark road, that unrelated photos share."""
    cells = thumbnails.astype(np.float32)
    return np.asarray(cells - _BLUR @ cells @ _BLUR.T)


def _unit(rows: Floats) -> Floats:
    flat = rows.reshape(len(rows), -1)
    return np.asarray(flat / np.sqrt(np.einsum("ij,ij->i", flat, flat) + np.float32(1e-6))[:, None])


def _candidates(thumbnails: Thumbnails) -> tuple[Ints, Ints, Ints]:
    """Each picture's nearest neighbours by their coarse detail, and the orientation in which they are nearest.

    Random projection trees divide the pictures into leaves, so that none meets more than a fixed number of others.
    """
    shown = np.flatnonzero(thumbnails.any(axis=(1, 2)))
    if len(shown) < 2:
        return shown[:0], shown[:0], shown[:0]
    spectra = np.concatenate([_unit(_COSINES @ _detail(thumbnails[b]) @ _COSINES.T) for b in _batches(shown)])
    # Mirroring changes the signs of a spectrum, and turning also transposes it.
    grid = np.arange(_FREQUENCIES**2).reshape(_FREQUENCIES, _FREQUENCIES)
    order = np.array([(grid.T if turn & 4 else grid).ravel() for turn in range(8)])
    rows, columns = np.divmod(grid.ravel(), _FREQUENCIES)
    signs = np.array([(-1.0) ** (rows * (turn >> 1 & 1) + columns * (turn & 1)) for turn in range(8)], np.float32)
    invariant = np.abs(spectra) + np.abs(spectra[:, grid.T.ravel()])

    rng, found = np.random.default_rng(0), []
    for _ in range(_TREES if len(shown) > _ONE_LEAF_SIZE else 1):
        for leaf in _leaves(invariant, rng):
            own = spectra[leaf]
            scores = (own[:, order] * signs).swapaxes(0, 1) @ own.T  # orientation, second, first
            best = scores.max(axis=0)
            np.fill_diagonal(best, -1)
            for _ in range(_CANDIDATES):
                nearest = best.argmax(axis=1)
                close = np.flatnonzero(best[np.arange(len(leaf)), nearest] >= _CANDIDATE_CORRELATION)
                turn = scores[:, close, nearest[close]].argmax(axis=0)
                found.append((leaf[nearest[close]], leaf[close], turn, best[close, nearest[close]]))
                best[close, nearest[close]] = -1
    first, second, turn, score = map(np.concatenate, zip(*found, strict=True))
    kept = np.unique(second * len(shown) + first, return_index=True)[1]
    kept = kept[np.lexsort((-score[kept], second[kept]))]
    kept = kept[np.arange(len(kept)) - np.searchsorted(second[kept], second[kept]) < _CANDIDATES]
    pairs = np.minimum(first, second)[kept] * len(shown) + np.maximum(first, second)[kept]
    kept = kept[np.unique(pairs, return_index=True)[1]]
    return shown[first[kept]], shown[second[kept]], turn[kept]


def _leaves(points: Floats, rng: np.random.Generator) -> Iterator[Ints]:
    pending = [np.arange(len(points))]
    while pending:
        members = pending.pop()
        if len(members) <= _LEAF_SIZE or len(points) <= _ONE_LEAF_SIZE:
            yield members
        else:
            one, other = points[members[rng.integers(len(members), size=2)]]
            pending += np.array_split(members[np.argpartition(points[members] @ (one - other), len(members) // 2)], 2)


def _compare(first: NDArray[np.generic], second: NDArray[np.generic]) -> tuple[Flags, Flags]:
    """For each pair, whether the second is a copy of the first, and whether it is one in every cell."""
    target = _detail(first)
    warped, overlap, movement = _aligned(target, second.astype(np.float32))
    one, other = _unit(_evened(target) * overlap), _unit(_evened(warped) * overlap)
    correlation = np.einsum("ij,ij->i", one, other)
    is_still = movement < _STILL_CELLS
    is_copy = np.where(_is_plain(one), is_still & (correlation >= _PLAIN_CORRELATION), correlation >= _COPY_CORRELATION)
    one, other = _unit(target), _unit(warped)
    difference = np.abs(one - other).max(axis=1) * np.linalg.norm(target, axis=(1, 2))
    return is_copy, is_copy & is_still & (difference <= _EXACT_DIFFERENCE)


def _aligned(target: Floats, moving: Floats) -> tuple[Floats, Flags, Floats]:
    """Shift and stretch each of `moving` onto its target's detail, by Lucas and Kanade's method.

    Returns its detail there, the cells that it covers, and the furthest that a cell has moved.
    """
    warp = np.zeros((len(target), 2, 2), np.float32)  # for rows and for columns, a shift and a stretch
    places, warped, overlap = _CELLS, _detail(moving), np.ones(target.shape, bool)
    for _ in range(_ALIGNMENT_STEPS):
        down, across = _SLOPE @ warped, warped @ _SLOPE.T
        terms = np.stack([down, down * _FROM_CENTRE[:, None], across, across * _FROM_CENTRE, warped], axis=1)
        terms = (terms * overlap[:, None]).reshape(len(target), 5, -1)
        normal = terms @ terms.swapaxes(1, 2) + np.eye(5, dtype=np.float32)
        solution = np.linalg.solve(normal, terms @ target.reshape(len(target), -1, 1))[..., 0]
        gain = np.maximum(solution[:, 4:], 0.3)
        # Slopes between whole cells are too shallow, so a full step would overshoot.
        warp = (warp + 0.8 * (solution[:, :4] / gain).reshape(-1, 2, 2)).clip(-_MAX_WARP, _MAX_WARP)
        places = _CELLS + warp[..., :1] + warp[..., 1:] * _FROM_CENTRE
        weights = _LANCZOS[(places.clip(0, SIDE - 1) * _SUBCELLS + 0.5).astype(np.intp)]
        is_inside = np.abs(places - _CELLS.mean()) < SIDE / 2 - 0.25
        overlap = is_inside[:, 0, :, None] & is_inside[:, 1, None, :]
        warped = _detail(weights[:, 0] @ moving @ weights[:, 1].swapaxes(1, 2))
    return warped, overlap, np.abs(places - _CELLS).max(axis=(1, 2))


def _evened(detail: Floats) -> Floats:
    """So that one lamp or one dark figure does not outweigh the rest of the picture."""
    return np.asarray(detail / np.sqrt(np.abs(detail) + 2))


def _is_plain(unit_detail: Floats) -> Flags:
    """A lone object on an even background matches any other such picture after a shift."""
    return np.asarray(np.abs(unit_detail).sum(axis=1) ** 2 < _LEAST_DETAILED_CELLS)


def view_correlation(thumbnails: Thumbnails, first: Ints, second: Ints) -> Floats:
    """The best correlation of each pair's detail under a pan of up to a quarter of the picture, or a mirror."""
    panned = [_panned_correlation(thumbnails, others, first, second) for others in (thumbnails, thumbnails[:, :, ::-1])]
    return np.maximum(panned[0], panned[1] * (panned[1] >= _MIRRORED_VIEW))


def _panned_correlation(thumbnails: Thumbnails, others: Thumbnails, first: Ints, second: Ints) -> Floats:
    size, scores = (SIDE + _MAX_PAN_CELLS,) * 2, list[Floats]([np.empty(0, np.float32)])
    shifts = np.arange(-_MAX_PAN_CELLS, _MAX_PAN_CELLS + 1)
    for batch in _batches(np.arange(len(first))):
        one, other = (_unit(_evened(_detail(own))) for own in (thumbnails[first[batch]], others[second[batch]]))
        spectra = [np.fft.rfft2(rows.reshape(-1, SIDE, SIDE), size) for rows in (one, other)]
        products = np.fft.irfft2(spectra[0] * spectra[1].conj(), size)
        panned = products[:, shifts[:, None], shifts].max(axis=(1, 2))
        scores.append(np.where(_is_plain(one), products[:, 0, 0], panned))
    return np.concatenate(scores)
