"""Random sequences that stand in for the user's in any file that may be shared.

They are drawn from summaries alone: each feature's quantiles, how the features go together, and
how a frame follows the few before it. No frame of the data is copied or blurred into them.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.data.marks import run_hashes
from edgernn.graph.buffers import Arrays, used_frames
from edgernn.graph.structure import Port

# A feature's quantiles are taken where a normal distribution has these values.
NORMAL_SCORES = np.linspace(-3, 3, 25)
SHARES = np.array([NormalDist().cdf(score) for score in NORMAL_SCORES])
FRAMES_FOR_A_QUANTILE = 8  # at least, or the quantiles would be the frames' own values
JITTER = 0.002  # of the way to a range's nearer end, so that a common value is not kept exactly
RANGE_STEPS = 16  # a range is rounded outwards to about this many, since one row may hold all ends
# A feature that moves less than this share of its range within a sequence, as a person's height
# does, tells whose sequence it is. Only its range over all the data is kept.
STATIC_SHARE = 0.005

DISTINCT_RUN = 8  # frames on end that tell a repeated frame from one that merely is alike
MOST_COMPONENTS, MOST_LAGS = 32, 4
FRAMES_FOR_A_WEIGHT = 20  # with fewer, a predictor could learn the data by heart, and replay it
LEAST_SURPRISE = 1e-3  # the share of a component's variance that earlier frames never explain
MOST_CORRELATED_VALUES = 1 << 18  # finding components takes more than linear time
MOST_RUNS = 20_000  # of frames on end, that the predictor is fitted to

# Unlike sequences, as of sitting and of running, get a summary for each kind.
MOST_KINDS = 8
FEWEST_SEQUENCES, FEWEST_FRAMES = 8, 400  # of a kind; a frame in several windows counts once


def stand_ins(ports: tuple[Port, ...], buffers: Arrays, count: int) -> Arrays:
    """About `count` input buffers of the same shape as these."""
    rng = np.random.default_rng(0)
    kinds = _kinds(ports[0], buffers[ports[0].name])
    total = sum(map(len, kinds))
    if count < 2 * len(kinds):
        kinds = [np.arange(total)]
    counts = [max(round(count * len(kind) / total), 1) for kind in kinds]
    order = rng.permutation(sum(counts))
    made = {}
    for port in ports:
        parts = [
            _like(port, buffers[port.name][kind], kind_count, rng)
            for kind, kind_count in zip(kinds, counts, strict=True)
        ]
        buffer = np.concatenate(parts)[order]
        made[port.name] = _with_static_features(port, buffers[port.name], buffer, rng)
    return made


def _is_static(port: Port, buffer: np.ndarray) -> np.ndarray:
    """For each element of a frame."""
    if port.vocabulary or buffer.shape[1] == 1:
        return np.zeros(port.buffer_width, bool)
    is_used = port.mask_value is None or buffer[..., -1:] > 0
    lows = buffer.min(axis=1, where=is_used, initial=np.inf)
    highs = buffer.max(axis=1, where=is_used, initial=-np.inf)
    within = (highs - lows).clip(0).mean(axis=0)
    return within < STATIC_SHARE * (highs.max(axis=0) - lows.min(axis=0))


def _with_static_features(
    port: Port, buffer: np.ndarray, made: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each takes evenly spaced values in the made sequences, in an order of its own."""
    frames = used_frames(port, buffer)
    for feature in np.flatnonzero(_is_static(port, buffer)):
        low, high = _rounded_range(frames[:, feature].min(), frames[:, feature].max())
        values = rng.permutation(np.linspace(low, high, len(made)))[:, None]
        made[..., feature] = values if port.mask_value is None else values * made[..., -1]
    return made.astype(np.float32)


def _rounded_range(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A positive range stays positive, since it may be on its way to a logarithm."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    step = 2 ** np.floor(np.log2(np.maximum(high - low, 1e-30) / RANGE_STEPS))
    below, above = np.floor(low / step) * step, np.ceil(high / step) * step
    octave = 2 ** np.floor(np.log2(np.maximum(low, 1e-30)))
    return np.where(low > 0, np.maximum(below, octave), below), above


def _distinct_frames(buffer: np.ndarray) -> int:
    """About how many there are. Windows that overlap repeat theirs."""
    run = min(DISTINCT_RUN, 2 ** int(np.log2(buffer.shape[1] // 2 + 1)))
    return max(len(np.unique(run_hashes(buffer, run))), 1)


def _kinds(port: Port, buffer: np.ndarray) -> list[np.ndarray]:
    """The sequences' indices, in groups that are alike in their features' levels and spreads."""
    moving = buffer[..., ~_is_static(port, buffer)]
    divisible, kinds = [np.arange(len(buffer))], list[np.ndarray]()
    if port.vocabulary or not moving.size:
        return divisible
    deviations = moving.std(axis=(0, 1), dtype=float).clip(1e-30)
    levels, spreads = moving.mean(axis=1, dtype=float), moving.std(axis=1, dtype=float)
    traits = np.hstack([levels / deviations, np.log(spreads / deviations + 0.05)])
    while divisible and len(divisible) + len(kinds) < MOST_KINDS:
        divisible.sort(key=lambda kind: len(kind) * traits[kind].var(axis=0).sum())
        kind = divisible.pop()
        halves = _halves(kind, traits[kind])
        if halves and all(_distinct_frames(buffer[half]) >= FEWEST_FRAMES for half in halves):
            divisible += halves
        else:
            kinds.append(kind)
    return kinds + divisible


def _halves(kind: np.ndarray, traits: np.ndarray) -> list[np.ndarray]:
    """Cut across the direction in which its sequences differ most. A small kind has none."""
    if len(kind) < 2 * FEWEST_SEQUENCES:
        return []
    centred = traits - traits.mean(axis=0)
    places = centred @ _components(centred, 1)[0]
    cut = np.clip(np.sum(places < 0), FEWEST_SEQUENCES, len(kind) - FEWEST_SEQUENCES)
    return np.split(kind[np.argsort(places, kind="stable")], [cut])


def _like(port: Port, buffer: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    shape = (count, buffer.shape[1])
    if port.vocabulary:
        return _tokens(buffer[..., 0].astype(int), shape, rng)[..., None]
    if port.mask_value is None:
        return _frames(buffer, np.ones(buffer.shape[:2], bool), shape, rng)
    is_used = buffer[..., -1] > 0
    if not is_used.any():
        return np.zeros((*shape, port.buffer_width))
    used = _padded_like(is_used, count, rng)[..., None]
    return np.concatenate([_frames(buffer[..., :-1], is_used, shape, rng) * used, used], axis=2)


def _padded_like(is_used: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each step is padding about as often as it is in the data, and the first sequence's least."""
    shares = is_used.mean(axis=0)
    return (rng.permutation(count)[:, None] / count < shares) & (shares > 0)


def _tokens(ids: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Each token is drawn by itself, by how common it is. Token 0 may be padding."""
    counts = np.bincount(ids.ravel(), minlength=2)[1:] + 1e-9
    drawn = 1 + rng.choice(len(counts), shape, p=counts / counts.sum())
    return drawn * _padded_like(ids > 0, shape[0], rng)


def _frames(
    values: np.ndarray, is_used: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    rows = values[is_used].astype(float)
    distinct = min(_distinct_frames(values), len(rows))
    scores = np.zeros(values.shape)
    scores[is_used] = np.interp(_ranks(rows), SHARES, NORMAL_SCORES)
    drawn = _Motion.of(scores, is_used, distinct).draw(shape, rng).reshape(-1, rows.shape[1])

    # Going by rank gives each feature its quantiles, and takes it to both ends of its range.
    ranks = drawn.argsort(axis=0).argsort(axis=0) / max(len(drawn) - 1, 1)
    shares = _quantile_shares(distinct)
    quantiles = np.quantile(rows, shares, axis=0)
    low, high = quantiles[0], quantiles[-1] = _rounded_range(quantiles[0], quantiles[-1])
    made = np.column_stack(
        [
            np.interp(rank, shares, feature)
            for rank, feature in zip(ranks.T, quantiles.T, strict=True)
        ]
    )
    made += rng.uniform(-1, 1, made.shape) * JITTER * np.minimum(made - low, high - made)
    return made.reshape(*shape, -1)


def _quantile_shares(frames: int) -> np.ndarray:
    """From 0 to 1, and closer together towards each end if there are frames enough."""
    shares, gap = [0.0], FRAMES_FOR_A_QUANTILE / frames
    for share in SHARES:
        if shares[-1] + gap <= share <= 1 - gap:
            shares.append(share)
    return np.array([*shares, 1.0])


def _ranks(rows: np.ndarray) -> np.ndarray:
    """Each value's place among its feature's, from 0 to 1. Equal values share one."""
    places = [
        np.searchsorted(ordered, feature, "left") + np.searchsorted(ordered, feature, "right")
        for feature, ordered in zip(rows.T, np.sort(rows.T), strict=True)
    ]
    return np.column_stack(places) / (2 * len(rows))


def _components(centred: np.ndarray, count: int) -> np.ndarray:
    """(count, features): the directions in which the rows vary most."""
    stride = max(min(centred.size // MOST_CORRELATED_VALUES, len(centred) // max(count, 1)), 1)
    return np.linalg.svd(centred[::stride], full_matrices=False)[2][:count]


@dataclass(frozen=True)
class _Motion:
    """How the features move together and in time: a Gaussian autoregression of their components."""

    components: np.ndarray  # (components, features)
    leftovers: np.ndarray  # each feature's deviation beyond what the components explain
    covariance: np.ndarray  # of the components in a few frames on end, the newest last

    @classmethod
    def of(cls, scores: np.ndarray, is_used: np.ndarray, frames: int) -> _Motion:
        rows = scores[is_used]
        mean, weights = rows.mean(axis=0), frames // FRAMES_FOR_A_WEIGHT
        components = _components(rows - mean, min(weights, MOST_COMPONENTS))
        amounts = (scores - mean) @ components.T
        leftovers = (rows - mean - amounts[is_used] @ components).std(axis=0)

        longest = int(is_used.sum(axis=1).max())
        lags = min(weights // max(len(components), 1), MOST_LAGS, longest - 1)
        is_whole = sliding_window_view(is_used, lags + 1, axis=1).all(axis=2)
        stride = max(int(is_whole.sum()) // MOST_RUNS, 1)
        sequences, starts = (places[::stride] for places in np.nonzero(is_whole))
        runs = amounts[sequences[:, None], starts[:, None] + np.arange(lags + 1)]
        runs = runs.reshape(len(runs), (lags + 1) * len(components))
        covariance = runs.T @ runs / max(len(runs), 1)
        covariance += np.diag(LEAST_SURPRISE * np.diag(covariance) + 1e-9)
        return cls(components, leftovers, covariance)

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """(sequences, frames, features)"""
        sequences, frames = shape
        size = len(self.components)
        known = len(self.covariance) - size
        of_past, across = self.covariance[:known, :known], self.covariance[:known, known:]
        predictor = np.linalg.solve(of_past, across)
        surprise = np.linalg.cholesky(self.covariance[known:, known:] - across.T @ predictor)

        past = rng.normal(size=(sequences, known)) @ np.linalg.cholesky(of_past).T
        amounts = rng.normal(size=(sequences, frames, size)) @ surprise.T
        for frame in range(frames):
            # The limit is far beyond any normal score, and stops a predictor that runs away.
            amounts[:, frame] = (amounts[:, frame] + past @ predictor).clip(-1e3, 1e3)
            past = np.hstack([past, amounts[:, frame]])[:, size:]
        noise = rng.normal(size=(sequences, frames, len(self.leftovers)))
        return amounts @ self.components + noise * self.leftovers
