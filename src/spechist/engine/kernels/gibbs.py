"""Gibbs sampling of one column of pixels, with the responses and histograms kept up to date.

A pixel moves each response in proportion to its own change, so the level at which a response
crosses a bin edge is one division. Few cross at all, and only those are looked at. The names
are those of `spechist.synthesis.gibbs`.
"""

import math
from typing import Any

import numpy as np

from .entry import helper

CHI_SQUARE, KULLBACK_LEIBLER = 0, 1
#: Half a count, which keeps an empty bin at a finite distance.
HALF = np.float32(0.5)


def sample_column(
    energy: Any, state: Any, scratch: Any, x: int, rows: np.ndarray, noise: np.ndarray
) -> None:
    """Give each of these pixels the level at which its energy, less its noise, is least."""
    filters, energies = range(len(energy.kernels)), scratch.energies
    for f in filters:
        _open(energy, state, scratch, f, x)
    for turn, y in enumerate(rows):
        now = state.levels[y, x]
        energies[:] = 0
        for f in filters:
            _find_taps(energy, scratch, f, y, len(state.levels))
            _find_movers(scratch, f, np.float32(-now), np.float32(len(energies) - 1 - now))
            _find_crossings(energy.bounds[f], scratch, f, now)
            _add_energies(energy, state.counts[f], scratch, f, now)
        best = now
        for level in range(len(energies)):
            if energies[level] - noise[turn, level] < energies[best] - noise[turn, best]:
                best = level
        state.levels[y, x] = best
        for f in filters:
            _move(energy.bounds[f], state.counts[f], scratch, f, np.float32(best - now))
    for f in filters:
        _close(energy, state, scratch, f, x)


@helper
def _within(place: int, reach: int, size: int) -> tuple[int, int]:
    return max(place - reach, 0), min(place + reach + 1, size)


@helper
def _reflections(reach: int, size: int) -> range:
    """The copies of a mirrored axis that a kernel can touch; the axis itself is copy 0."""
    return range(-(reach // size) - 1, reach // size + 2)


@helper
def _reflected(place: int, copy: int, size: int) -> int:
    return copy * size + (size - 1 - place if copy % 2 else place)


@helper
def _open(energy: Any, state: Any, scratch: Any, f: int, x: int) -> None:
    """Pack the responses that a column reaches, so that each pixel's are one run of memory."""
    (height, size), reach = state.levels.shape, energy.reaches[f, 1]
    left, right = _within(x, reach, size)
    width = scratch.spans[f, 0] = right - left
    for y in range(height):
        for i in range(width):
            at, own = y * width + i, state.bins[f, y, left + i]
            scratch.responses[f, at], scratch.bins[f, at] = state.responses[f, y, left + i], own
            scratch.floors[f, at] = energy.bounds[f, own]
            scratch.ceilings[f, at] = energy.bounds[f, own + 1]
    scratch.folded[f][:] = 0
    for copy in _reflections(reach, size):
        place = _reflected(x, copy, size)
        start, stop = _within(place, reach, size)
        for row in range(2 * energy.reaches[f, 0] + 1):
            for column in range(start, stop):
                tap = energy.kernels[f, row, column - place + reach] * energy.spacing
                scratch.folded[f, row * width + column - left] += tap


@helper
def _close(energy: Any, state: Any, scratch: Any, f: int, x: int) -> None:
    left, width = max(x - energy.reaches[f, 1], 0), scratch.spans[f, 0]
    for y in range(len(state.levels)):
        for i in range(width):
            state.responses[f, y, left + i] = scratch.responses[f, y * width + i]
            state.bins[f, y, left + i] = scratch.bins[f, y * width + i]


@helper
def _find_taps(energy: Any, scratch: Any, f: int, y: int, height: int) -> None:
    reach, width = energy.reaches[f, 0], scratch.spans[f, 0]
    top, bottom = _within(y, reach, height)
    scratch.spans[f, 1], scratch.spans[f, 2] = top * width, bottom * width
    scratch.taps[f, top * width : bottom * width][:] = 0
    for copy in _reflections(reach, height):
        place = _reflected(y, copy, height)
        start, stop = _within(place, reach, height)
        if start < stop:
            taps = scratch.taps[f, start * width : stop * width]
            folded = scratch.folded[f, (start - place + reach) * width :]
            for i in range(len(taps)):
                taps[i] += folded[i]


@helper
def _find_movers(scratch: Any, f: int, down: float, up: float) -> None:
    """In two loops without branches, of which the first takes a vector at a time."""
    first, last = scratch.spans[f, 1], scratch.spans[f, 2]
    responses, taps = scratch.responses[f, first:last], scratch.taps[f, first:last]
    floors, ceilings = scratch.floors[f, first:last], scratch.ceilings[f, first:last]
    flags, movers = scratch.flags[f], scratch.movers[f]
    for i in range(len(taps)):
        a, b = responses[i] + taps[i] * down, responses[i] + taps[i] * up
        flags[i] = (min(a, b) <= floors[i]) | (max(a, b) > ceilings[i])
    found = np.uint64(0)
    for i in range(len(taps)):
        movers[found] = first + i
        found += flags[i]
    scratch.spans[f, 3] = found


@helper
def _find_crossings(bounds: np.ndarray, scratch: Any, f: int, now: int) -> None:
    """From the level at which a response crosses an edge, one bin gains what the other loses."""
    changes, n_levels = scratch.changes, len(scratch.energies)
    changes[:] = 0
    for at in scratch.movers[f, : scratch.spans[f, 3]]:
        response, tap, own = scratch.responses[f, at], scratch.taps[f, at], scratch.bins[f, at]
        a, b = response + tap * np.float32(-now), response + tap * np.float32(n_levels - 1 - now)
        low, high, edge, sign = min(a, b), max(a, b), np.int64(own), math.copysign(1, tap)
        while low <= bounds[edge]:
            edge -= 1
        while high > bounds[edge + 1]:
            edge += 1
            level = min(max(int((bounds[edge] - response) / tap + (now + 1)), 0), n_levels)
            changes[edge, level] += sign
            changes[edge - 1, level] -= sign


@helper
def _add_energies(energy: Any, counts: np.ndarray, scratch: Any, f: int, now: int) -> None:
    energies = scratch.energies
    for own in range(len(counts)):
        gained, total = scratch.changes[own], np.float32(0)
        for level in range(len(energies)):
            total += gained[level]
            gained[level] = total
        base, wanted = np.float32(counts[own]) - gained[now], energy.wanted[f, own]
        before = _distance(np.float32(counts[own]), wanted, energy.distance)
        for level in range(len(energies)):
            energies[level] += _distance(base + gained[level], wanted, energy.distance) - before


@helper
def _distance(count: Any, wanted: Any, kind: int) -> Any:
    if kind == CHI_SQUARE:
        return (count - wanted) * (count - wanted) / max(count + wanted, HALF)
    if kind == KULLBACK_LEIBLER:
        return (count - wanted) * math.log((abs(count) + HALF) / (wanted + HALF))
    return abs(count - wanted)


@helper
def _move(bounds: np.ndarray, counts: np.ndarray, scratch: Any, f: int, rise: float) -> None:
    if rise == 0:
        return
    first, last = scratch.spans[f, 1], scratch.spans[f, 2]
    responses, taps = scratch.responses[f, first:last], scratch.taps[f, first:last]
    for i in range(len(taps)):
        responses[i] += taps[i] * rise
    for at in scratch.movers[f, : scratch.spans[f, 3]]:
        response, own = scratch.responses[f, at], np.int64(scratch.bins[f, at])
        if response <= scratch.floors[f, at] or response > scratch.ceilings[f, at]:
            counts[own] -= 1
            while response <= bounds[own]:
                own -= 1
            while response > bounds[own + 1]:
                own += 1
            counts[own] += 1
            scratch.bins[f, at] = own
            scratch.floors[f, at], scratch.ceilings[f, at] = bounds[own], bounds[own + 1]
