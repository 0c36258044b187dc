"""Order tracking: rows at even steps of the shaft's angle, and that angle from the rows."""

import math

import numpy as np
from numpy.typing import NDArray

from edgediag.arrays import Float32Array, Float64Array
from edgediag.signal.spectra import (
    fast_length,
    frames_of,
    means,
    medians,
    running_median,
    signal_of,
    spectrum_of,
    tapered_power,
)

# Each pass follows what the one before has left. Its frames span so many turns, of so many values
# each, and it steps by this share of the speed.
_PASSES = ((7, 40, 0.008), (12, 80, 0.003))
# On a slow shaft, a faster one or a gear may show the speed best. This much of their band is kept.
_LEAST_SHARES = (0.25, 0.5)
_COMPONENTS = 3
_COURSE_POINTS = 2048
_REFINING_STEPS = 16
_HOPS_A_FRAME = 4
_FEWEST_FRAMES, _SHORTEST_FRAME = 2.25, 32
_LOWEST_CYCLES = 5
_FLOOR_BINS = 64
_MOST_STEPS_A_HOP = 5
_STEP_COST = 0.016
_ROUNDS = 2
_CACHED_VALUES = 1 << 16


def at_even_angles(rows: Float32Array, turns: Float64Array, per_turn: float) -> Float32Array:
    """`[..., n]` rows with `per_turn` values in each turn.

    `turns` rise, at even times from the first value to just beyond the last.
    """
    length = rows.shape[-1]
    wanted = turns[0] + np.arange(int((turns[-1] - turns[0]) * per_turn)) / per_turn
    places = np.interp(wanted, turns, np.linspace(0, length, len(turns)))
    return _between(rows, places)


def _between(rows: Float32Array, places: Float64Array) -> Float32Array:
    """Along the last axis, on straight lines between the values."""
    before = np.minimum(places.astype(np.intp), rows.shape[-1] - 2)
    share = np.minimum(places - before, 1).astype(np.float32)
    between, after = rows.take(before, axis=-1), before + 1
    # A few rows at a time, which keeps them in the cache.
    flat, taken = rows.reshape(-1, rows.shape[-1]), between.reshape(-1, len(before))
    step = _CACHED_VALUES // rows.shape[-1] or 1
    for at in range(0, len(flat), step):
        rises = flat[at : at + step].take(after, axis=1)
        rises -= taken[at : at + step]
        rises *= share
        taken[at : at + step] += rises
    return np.asarray(between)


def follow_speed(
    envelopes: Float32Array, signals: Float32Array, per_turn: float, ratio: float
) -> Float64Array | None:
    """The angle at each value of `[rows, n]` envelopes and signals, but for a constant factor.

    All that turns moves together, so the spectrum only slides along a logarithmic axis, by at most
    `ratio`. No line need be known for the shaft's. `per_turn` is a rough count of values in a turn.
    """
    length = envelopes.shape[1]
    groups = _strongest(envelopes), _strongest(signals)
    weights = np.concatenate([np.full(len(each), 1 / len(each), np.float32) for each in groups])
    spectra, reach = spectrum_of(np.vstack(groups)), math.log(ratio)
    # The share of the whole angle that has been turned, at even times.
    times = course = np.linspace(0, 1, _COURSE_POINTS + 1)
    for number, (frame_turns, values_a_turn, step) in enumerate(_PASSES):
        share = min(max(values_a_turn / per_turn, _LEAST_SHARES[number]), 1)
        size = fast_length(math.ceil(length * share))
        frame = fast_length(max(round(frame_turns * per_turn * size / length), _SHORTEST_FRAME))
        if size < frame * _FEWEST_FRAMES:
            break
        rows, hop = signal_of(spectra, size), frame // _HOPS_A_FRAME
        frames = frames_of(at_even_angles(rows, course, size) if number else rows, frame, hop)
        maps = _log_spectrogram(frames, weights, step)
        slides = step * _slides(maps, _REFINING_STEPS if number else math.ceil(reach / step))
        middles = (hop * np.arange(len(slides)) + frame / 2) / size
        speeds = np.exp(_extended(course[:-1], middles, slides)) * np.diff(course)
        course = np.append(0, np.cumsum(speeds / speeds.sum()))
    if course is times:
        return None
    return np.asarray(np.interp(np.linspace(0, 1, length + 1), times, course * length))


def _strongest(rows: Float32Array) -> Float32Array:
    """The first principal components. What strikes shows in many rows at once, and noise in one."""
    if len(rows) <= _COMPONENTS:
        return rows
    centred = rows - means(rows)
    centred /= np.abs(centred).max() or 1
    return np.asarray(np.linalg.eigh(centred @ centred.T)[1][:, -_COMPONENTS:].T @ centred)


def _log_spectrogram(frames: Float32Array, weights: Float32Array, step: float) -> Float32Array:
    """`[frame, place]` heights of lines, at frequencies that are a factor of 1 + `step` apart."""
    length = frames.shape[2]
    lines = np.zeros((frames.shape[1], length + 1), np.float32)
    for own, weight in zip(frames, weights, strict=True):
        power = tapered_power(own, 2 * length)
        power += np.float32(1e-30)
        power /= running_median(power, _FLOOR_BINS)
        # Less a constant, this is log(1 + power / 4): noise counts for little, and no line for all.
        power += 4
        lines += weight * np.log(power, out=power)
    lines -= medians(lines[:, ::4].ravel())
    places = np.exp(np.arange(math.log(2 * _LOWEST_CYCLES), math.log(length - 1), step))
    heights = _between(lines, places)
    # A low line covers many places, and would else count as many lines.
    heights *= np.sqrt(np.minimum(places * step, 1), dtype=np.float32)
    heights -= means(heights)
    return heights


def _slides(maps: Float32Array, reach: int) -> Float64Array:
    """How many places each frame lies above the others."""
    frames, places = np.arange(len(maps)), maps.shape[1]
    size = fast_length(math.ceil(1.1 * (places + 2 * reach)))
    padded = np.zeros((len(maps), size), np.float32)
    padded[:, reach : reach + places] = maps
    spectra, template = spectrum_of(padded), np.zeros(size, np.float32)
    template[:places] = maps[np.einsum("fp,fp->f", maps, maps).argmax()]
    for _ in range(_ROUNDS):
        fits = signal_of(spectra * spectrum_of(template).conj(), size)[:, : 2 * reach + 1]
        usual = max(float(medians(fits.max(axis=1))), 1e-20)
        path = _best_path(fits / usual).clip(1, 2 * reach - 1)
        template[:places] = frames_of(padded, places, 1)[frames, path].mean(axis=0)
    left, middle, right = (fits[frames, path + side] for side in (-1, 0, 1))
    between = (right - left) / np.maximum(4 * middle - 2 * (left + right), 1e-20)
    slides = path + between.clip(-0.5, 0.5)
    return np.asarray(slides - slides.mean())


def _best_path(fits: Float32Array) -> NDArray[np.intp]:
    """Through `[frame, shift]` by Viterbi's method, since a shaft cannot jump."""
    most, shifts = _MOST_STEPS_A_HOP, fits.shape[1]
    costs = _STEP_COST * np.arange(-most, most + 1, dtype=np.float32)[:, None] ** 2
    padded = np.full((len(fits), shifts + 2 * most), -np.inf, np.float32)
    totals, ways = padded[:, most:-most], frames_of(padded, shifts, 1)
    totals[:] = fits
    for total, before in zip(totals[1:], ways, strict=False):
        total += np.maximum.reduce(before - costs)
    path, flat = [int(totals[-1].argmax())], costs[:, 0]
    for before in ways[-2::-1]:
        path.append(path[-1] - most + int((before[:, path[-1]] - flat).argmax()))
    return np.array(path[::-1])


def _extended(wanted: Float64Array, known: Float64Array, values: Float64Array) -> Float64Array:
    """Interpolated, and beyond the ends carried on at the last slope."""
    span = known[2] - known[0]
    ends = 2 * values[0] - values[2], 2 * values[-1] - values[-3]
    places = [known[0] - span, *known, known[-1] + span]
    return np.asarray(np.interp(wanted, places, [ends[0], *values, ends[1]]))
