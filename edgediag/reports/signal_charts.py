"""The plots of one recording: each axis's waveform and spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from edgediag.arrays import Float32Array
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.measurement import Figures
from edgediag.pipeline.analysis import Analysis
from edgediag.pipeline.plots import Spectrum, level_series, spectra_of
from edgediag.reports.charts import Chart, draw_chart, is_narrow, plain, trace, with_unit
from edgediag.signal.quality import REMEDIES
from edgediag.signal.spectra import mean_power, unit_peak

# Told apart by the dashes too, for print and for colour-blind readers.
_MARK_COLOURS = ("#66717f", "#7e22ce", "#0f766e", "#8a5a00", "#1d2733")
_MARK_DASHES = ("--", "-.", ":")
_NAMED_COLOUR = "#b3261e"
_MOST_AXES, _MOST_MARKS = 6, 10
# Beside its name, a key has a line, a letter and a frequency.
_LEGEND_CHARACTERS_AN_INCH, _LEGEND_EXTRA = 14, 22
_CLOSE_UP_TURNS, _CLOSE_UP_S = 4, 0.15
_FEWEST_SAMPLES = 16
_SPECTRUM_DECADES = 6


@dataclass(frozen=True)
class AxisPlots:
    """All that is drawn of one axis."""

    channel: str
    spectra: list[tuple[Chart, Spectrum]]
    others: list[Chart]
    lacking: str
    """Why there is not more."""


def axis_plots(analysis: Analysis, findings: Sequence[Finding]) -> list[AxisPlots]:
    """First the axis of the worst finding, even a suspected one, or else the leading one."""
    first = findings[0].channel if findings else None
    axes = sorted(analysis.figures, key=lambda e: (e.channel != first, e != analysis.leading))
    left_out = f"Only {_MOST_AXES} axes are drawn. Choose this channel to see it."
    return [
        *(_of_axis(analysis, each, findings) for each in axes[:_MOST_AXES]),
        *(AxisPlots(each.channel, [], [], left_out) for each in axes[_MOST_AXES:]),
    ]


def course_chart(analysis: Analysis) -> Chart | None:
    """The levels over a recording that is longer than its waveform's plot."""
    series = level_series([figures for _, figures in analysis.course])
    drawn_s = sum(each.seconds for each in analysis.excerpt)
    if not series or analysis.summary.seconds < drawn_s + 1 or len(analysis.course) < 3:
        return None
    times_s = [start_s for start_s, _ in analysis.course]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
        for axes, each in zip(panels, series, strict=True):
            for at, (channel, values) in enumerate(list(each.by_axis.items())[:_MOST_AXES]):
                dashes = ("-", *_MARK_DASHES)[at % 4]
                axes.plot(times_s, np.array(values, float), ls=dashes, label=plain(channel, 12))
            axes.set_title(plain(each.title, 40), loc="left", fontsize=9, pad=3)
            axes.set_ylim(0)
        panels[-1].set_xlabel("Time (s)")
        if len(analysis.figures) > 1:
            figure.legend(
                *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3
            )

    caption = "Second by second. Where there is too much to draw, the loudest is kept."
    return draw_chart("The whole recording", caption, draw, 0.8 + 1.2 * len(series))


def _of_axis(analysis: Analysis, axis: Figures, findings: Sequence[Finding]) -> AxisPlots:
    row, others = analysis.figures.index(axis), []
    samples = np.concatenate([np.zeros(0, np.float32), *(e.samples[row] for e in analysis.excerpt)])
    finite = np.isfinite(samples)
    if finite.sum() >= _FEWEST_SAMPLES:
        others.append(_waveform(analysis, samples, axis.unit))
        if finite.all() and samples.min() < samples.max():
            others.append(_spectrum(samples, analysis.excerpt[0].rate_hz, axis.unit))
    spectra = spectra_of(analysis.examination, axis, findings)
    why = REMEDIES[axis.sensor_fault] if axis.sensor_fault else analysis.summary.message
    lacking = "" if spectra else f"There is no envelope or velocity spectrum. {why or ''}"
    return AxisPlots(axis.channel, [(_marked(each), each) for each in spectra], others, lacking)


def _waveform(analysis: Analysis, excerpt: Float32Array, unit: str | None) -> Chart:
    rate_hz = analysis.excerpt[0].rate_hz
    samples = np.ma.masked_invalid(excerpt.astype(np.float64)).filled(np.nan)
    time_s = analysis.excerpt[0].start_s + np.arange(len(samples)) / rate_hz
    rpm = analysis.figures[0].rpm
    seconds = _CLOSE_UP_TURNS * 60 / rpm if rpm else _CLOSE_UP_S
    count = min(max(round(seconds * rate_hz), _FEWEST_SAMPLES), len(samples))
    peak = int(np.nanargmax(np.abs(samples - np.nanmean(samples))))
    first = min(max(peak - count // 2, 0), len(samples) - count)

    def draw(figure: Figure) -> None:
        whole, close = figure.subplots(2)
        for axes, part in ((whole, slice(None)), (close, slice(first, first + count))):
            trace(axes, time_s[part], samples[part])
            axes.set_ylabel(with_unit("Signal", unit))
            axes.ticklabel_format(useOffset=False)
            axes.locator_params(axis="x", nbins=4 if is_narrow(figure) else 9)
        close.set_xlabel("Time (s)")

    caption = (
        f"Above, the recording from {time_s[0]:.1f} s to {time_s[-1]:.1f} s. Below, the "
        f"{count / rate_hz:.2g} s around its highest peak. A damaged bearing shows as "
        "regular sharp bursts."
    )
    return draw_chart("Waveform", caption, draw, 3.4)


def _spectrum(excerpt: Float32Array, rate_hz: float, unit: str | None) -> Chart:
    samples, peak = unit_peak(excerpt)
    segment = min(len(samples), max(round(rate_hz), _FEWEST_SAMPLES))
    amplitudes = peak * np.sqrt(mean_power(samples, segment, segment))[1:]
    frequencies_hz = np.arange(1.0, len(amplitudes) + 1) * rate_hz / segment

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        trace(axes, frequencies_hz, amplitudes.clip(amplitudes.max() / 10**_SPECTRUM_DECADES))
        axes.set(xlabel="Frequency (Hz)", ylabel=with_unit("Peak", unit), yscale="log")
        axes.set_xlim(0)
        axes.locator_params(axis="x", nbins=4 if is_narrow(figure) else 9)
        # The default labels of a logarithmic axis are formulas.
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()

    caption = "Sharp lines come from shafts, gears and drives; broad humps are resonances."
    return draw_chart("Spectrum", caption, draw)


def _marked(spectrum: Spectrum) -> Chart:
    unit_hz = spectrum.order_hz or 1
    across = spectrum.step_hz / unit_hz * np.arange(len(spectrum.values), dtype=np.float64)
    marks = [each for each in spectrum.marks if each.hz <= spectrum.top_hz]
    marks = sorted(marks, key=lambda each: each.finding is None)[:_MOST_MARKS]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        trace(axes, across, spectrum.values)
        room = int(figure.get_figwidth() * _LEGEND_CHARACTERS_AN_INCH)
        longest = min(room - _LEGEND_EXTRA, 40)
        for number, mark in enumerate(marks):
            axes.vlines(
                np.divide(mark.multiples_hz(spectrum.top_hz), unit_hz),
                0,
                1,
                transform=axes.get_xaxis_transform(),
                color=_NAMED_COLOUR if mark.finding else _MARK_COLOURS[number % len(_MARK_COLOURS)],
                linestyle="-" if mark.finding else _MARK_DASHES[number % len(_MARK_DASHES)],
                linewidth=4 if mark.finding else 0.9,
                alpha=0.25 if mark.finding else 1,
                zorder=1,
                label=f"{mark.letter}: {plain(mark.name, longest)} {mark.hz:.1f} Hz",
            )
            if sidebands_hz := mark.sidebands_hz(spectrum.top_hz):
                places, whole = np.divide(sidebands_hz, unit_hz), axes.get_xaxis_transform()
                style: dict[str, Any] = {"color": _NAMED_COLOUR, "linestyle": ":", "zorder": 1}
                axes.vlines(places, 0, 1, transform=whole, label="Its sidebands", **style)
        axes.set(xlabel=spectrum.across, ylabel=spectrum.quantity, xlim=(0, across[-1]))
        axes.set_ylim(0, max(axes.get_ylim()[1], spectrum.least_top))
        axes.locator_params(axis="x", nbins=6 if is_narrow(figure) else 12)
        if marks:
            widest = min(max(len(each.name) for each in marks), longest) + _LEGEND_EXTRA
            columns = min(max(room // widest, 1), 4)
            figure.legend(loc="outside upper center", ncols=columns, fontsize=7.5)

    return draw_chart(spectrum.title, spectrum.caption, draw, 2.6 + 0.12 * len(marks))
