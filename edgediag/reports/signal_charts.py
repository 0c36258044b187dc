"""The plots of one recording: waveform, spectrum and envelope spectrum."""

import numpy as np
from matplotlib.figure import Figure

from edgediag.diagnosis.combs import strike_orders
from edgediag.diagnosis.evidence import FAULT_WORDS, EnvelopeSpectrum, Evidence
from edgediag.diagnosis.spectra import mean_power, unit_peak
from edgediag.pipeline.analysis import Analysis
from edgediag.reports.charts import MUTED, Chart, draw_chart, is_narrow, trace, with_unit
from edgediag.signal.geometry import FaultOrders

# Told apart by the dashes too, for print and for colour-blind readers.
_FAULT_LINES = {
    "outer_race": ("#c2410c", "--"),
    "inner_race": ("#7e22ce", "-."),
    "ball": ("#0f766e", ":"),
    "cage": ("#66717f", "-"),
}
_MARKED_HARMONICS = 4
_CLOSE_UP_TURNS, _CLOSE_UP_S = 4, 0.15
_FEWEST_SAMPLES = 16
_SPECTRUM_DECADES = 6


def signal_charts(analysis: Analysis) -> list[Chart]:
    """Each plot that the recording allows."""
    samples, evidence, facts = analysis.excerpt, analysis.evidence, analysis.facts
    finite = np.isfinite(samples)
    if finite.sum() < _FEWEST_SAMPLES:
        return []
    charts = [_waveform(analysis)]
    if finite.all() and samples.min() < samples.max():
        charts.append(_spectrum(analysis))
    if evidence and evidence.spectrum and facts.rpm and facts.orders:
        charts.append(_envelope(evidence, evidence.spectrum, facts.rpm, facts.orders))
    return charts


def _waveform(analysis: Analysis) -> Chart:
    samples = np.ma.masked_invalid(analysis.excerpt.astype(np.float64)).filled(np.nan)
    time_s = analysis.excerpt_start_s + np.arange(len(samples)) / analysis.rate_hz
    rpm = analysis.facts.rpm
    seconds = _CLOSE_UP_TURNS * 60 / rpm if rpm else _CLOSE_UP_S
    count = min(max(round(seconds * analysis.rate_hz), _FEWEST_SAMPLES), len(samples))
    peak = int(np.nanargmax(np.abs(samples - np.nanmean(samples))))
    first = min(max(peak - count // 2, 0), len(samples) - count)

    def draw(figure: Figure) -> None:
        whole, close = figure.subplots(2)
        for axes, part in ((whole, slice(None)), (close, slice(first, first + count))):
            trace(axes, time_s[part], samples[part])
            axes.set_ylabel(with_unit("Signal", analysis.unit))
            axes.ticklabel_format(useOffset=False)
            axes.locator_params(axis="x", nbins=4 if is_narrow(figure) else 9)
        close.set_xlabel("Time (s)")

    caption = (
        f"Above, {len(samples) / analysis.rate_hz:.3g} s of the recording. Below, the "
        f"{count / analysis.rate_hz:.2g} s around its highest peak. A damaged bearing shows as "
        "regular sharp bursts."
    )
    return draw_chart("Waveform", caption, draw, 3.4)


def _spectrum(analysis: Analysis) -> Chart:
    samples, peak = unit_peak(analysis.excerpt)
    segment = min(len(samples), max(round(analysis.rate_hz), _FEWEST_SAMPLES))
    amplitudes = peak * np.sqrt(mean_power(samples, segment, segment))[1:]
    frequencies_hz = np.arange(1.0, len(amplitudes) + 1) * analysis.rate_hz / segment
    spectrum = analysis.evidence and analysis.evidence.spectrum

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        trace(axes, frequencies_hz, amplitudes.clip(amplitudes.max() / 10**_SPECTRUM_DECADES))
        if spectrum:
            axes.axvspan(spectrum.band.low_hz, spectrum.band.high_hz, color="#eef3f8", zorder=0)
        axes.set(xlabel="Frequency (Hz)", ylabel=with_unit("Peak", analysis.unit), yscale="log")
        axes.set_xlim(0)
        axes.locator_params(axis="x", nbins=4 if is_narrow(figure) else 9)
        # The default labels of a logarithmic axis are formulas.
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()

    caption = "Sharp lines come from shafts, gears and drives; broad humps are resonances."
    if spectrum:
        caption += " The envelope below is that of the shaded band."
    return draw_chart("Spectrum", caption, draw)


def _envelope(
    evidence: Evidence, spectrum: EnvelopeSpectrum, rpm: float, orders: FaultOrders
) -> Chart:
    shaft_hz = evidence.shaft_hz or rpm / 60
    rates_hz = {fault: order * shaft_hz for fault, order in strike_orders(orders).items()}
    harmonics = [line for line in evidence.lines if not line.sideband]
    if evidence.fault and harmonics:
        # Slip moves the real lines a little from where the geometry puts them.
        rates_hz[evidence.fault] = harmonics[-1].frequency_hz / harmonics[-1].harmonic

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        trace(axes, spectrum.frequencies_hz, 100 * spectrum.depths)
        axes.plot(spectrum.frequencies_hz, 100 * spectrum.floor, color=MUTED)
        for fault, rate_hz in rates_hz.items():
            colour, dashes = _FAULT_LINES[fault]
            axes.vlines(
                rate_hz * np.arange(1, 2 if fault == "cage" else _MARKED_HARMONICS + 1),
                0,
                1,
                transform=axes.get_xaxis_transform(),
                color=colour,
                linestyle=dashes,
                alpha=1 if evidence.fault in (fault, None) else 0.55,
                zorder=1,
                label=f"{FAULT_WORDS[fault].capitalize()} {rate_hz:.1f} Hz",
            )
        if evidence.fault:
            peaks = [(line.frequency_hz, 100 * line.depth) for line in evidence.lines]
            colour = _FAULT_LINES[evidence.fault][0]
            axes.plot(*np.transpose(peaks), "o", color=colour, fillstyle="none", mew=1.3)
        axes.set(xlabel="Frequency (Hz)", ylabel="Modulation (%)", ylim=(0, None))
        axes.set_xlim(0, spectrum.frequencies_hz[-1])
        axes.grid(visible=False, axis="x")
        narrow = is_narrow(figure)
        figure.legend(
            loc="outside upper center",
            ncols=2 if narrow else 4,
            fontsize=7.5 if narrow else 9,
            columnspacing=1,
        )

    band = spectrum.band
    caption = (
        f"How often the vibration from {band.low_hz:,.0f} to {band.high_hz:,.0f} Hz swells"
        f"{', with steady tones taken out' if band.whitened else ''}. The upright lines mark the "
        f"rate at which a flaw on each part is struck at {60 * shaft_hz:,.0f} rpm, and its "
        f"multiples.{' Circles mark the peaks that were counted.' if evidence.fault else ''}"
    )
    return draw_chart("Envelope spectrum", caption, draw, 3.2)
