"""Moving the antennas to where the echoes say that they were."""

from dataclasses import replace

import numpy as np

from waveformer_ros.calibration.array_geometry import continuation, order_evidence
from waveformer_ros.calibration.autofocus import PathErrors, autofocus
from waveformer_ros.calibration.findings import Findings
from waveformer_ros.calibration.rows import Rows, find_rows
from waveformer_ros.calibration.wavefronts import Wavefronts, power
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.range_gate import LEAKAGE
from waveformer_ros.sar.ranges import compression, phasor, range_cell

SURE = 4.0
"""Standard deviations, at which a scan in 30,000 would have its receivers turned round by chance."""
ACROSS = 0.9
"""Receivers lie across the rows if their cosine is over this."""
LEAST_SCALE = 0.03
"""A row step is corrected from this share on. The receivers' own spacing is no better known: MITO's is 2% off TI's."""
HARMLESS = 0.012
"""A step that is off by less than this share moves the focus by less than its depth."""
MAX_DOUBT = 0.05
"""Echoes from too narrow a fan of directions say nothing of it."""


def correct_path(aperture: Aperture, slant: np.ndarray, findings: Findings) -> tuple[Aperture, np.ndarray, Findings]:
    """Also returns the (N, RX) phases that give the scene's slant back to the receivers.

    `slant` is what equalising took from them, which includes a slope of their own. Each transmitter's frames are a
    raster of their own, and the first one's says how the receivers and the rows lie.
    """
    runs, k = aperture.by_transmitter(), float(aperture.k.mean())
    rasters = [find_rows(aperture.positions[frames, :, :2].mean(1)) for frames in runs]
    positions, baselines, kept = aperture.positions.copy(), aperture.baselines, np.ones(len(aperture.signals), bool)
    antennas = baselines[0, 0] - baselines[:, :1] + baselines / 2  # the virtual ones, from the first transmitter
    stretch = 1.0
    for frames, rows in zip(runs, rasters, strict=True):
        if rows is None:
            continue
        profiles, offsets, noise = _profiles(aperture, frames, rows)
        if rows is rasters[0] and len(offsets) > 1 and order_evidence(profiles, offsets, rows, noise) < -SURE:
            findings = replace(findings, reversed_receivers=True)
            positions, baselines, antennas, slant = positions - 2 * antennas, -baselines, -antennas, -slant
        waves = Wavefronts.of(profiles, -offsets if findings.reversed_receivers else offsets, noise, rows.spacing)
        errors = autofocus(waves, rows, k, float(slant[:2] @ rows.axes[:, 0]) * rows.spacing)
        positions[frames] += _moves(aperture, frames, rows, errors)[:, None]
        if errors.size > 0.1 * aperture.wavelength / 4:  # the turns have no row beside them to be corrected by
            kept[frames] = np.isin(np.arange(frames.stop - frames.start), rows.frames)
        if rows is not rasters[0]:
            continue
        findings = replace(
            findings,
            heights=errors.size,
            slides=float(errors.slides.own.std()),
            delay=_delay(aperture.times[frames], rows, errors),
            row_step=rows.spacing,
            across=float(np.arctan2(*rows.axes[::-1, 0])),
        )
        # From near, a pair of antennas is not quite one antenna at their middle.
        near_field = (np.abs(baselines[0]).max() / (aperture.plane - aperture.bounds[:, 2].mean())) ** 2
        if abs(waves.across) > ACROSS and near_field < HARMLESS:
            scale, doubt, turn = continuation(errors.lattice, rows, k)
            if doubt < MAX_DOUBT and abs(scale - 1) > max(LEAST_SCALE, 1.4 * doubt):
                stretch = scale
            # A step that was only just told from the stated one is left for edges to confirm.
            known = abs(stretch - 1) > 2 * doubt or (doubt < MAX_DOUBT / 2 and abs(scale - 1) < HARMLESS)
            findings = replace(findings, row_step_known=known, step_doubt=0.0 if known else abs(stretch - 1))
            across = np.r_[rows.axes[:, 0], 0]
            slant = slant + across * np.angle(np.exp(1j * (turn - slant @ across * rows.spacing))) / rows.spacing
    aperture = replace(aperture, positions=positions, baselines=baselines)
    if stretch != 1:
        aperture, findings = rescaled(aperture, findings, stretch)
    phases = ((antennas - antennas[0].mean(0)) @ slant).astype(np.float32)
    return (aperture, phases, findings) if kept.all() else (aperture[kept], phases[kept], findings)


def rescaled(aperture: Aperture, findings: Findings, scale: float) -> tuple[Aperture, Findings]:
    """With the rows that many times as far apart.

    Poses that were worked out from a step are right where they are zero. If no row is there, none is known to be right.
    """
    across = np.array([np.cos(findings.across), np.sin(findings.across), 0])
    places = (aperture.positions[:, 0] - aperture.baselines[:, 0] / 2) @ across
    anchor = np.clip(0, places.min(), places.max())
    drift = abs(scale - 1) * np.ptp(places) if abs(anchor) > 4 * findings.row_step else 0.0
    positions = aperture.positions + np.outer((scale - 1) * (places - anchor), across)[:, None]
    findings = replace(findings, row_scale=findings.row_scale * scale, row_drift=findings.row_drift + float(drift))
    return replace(aperture, positions=positions), findings


def _delay(times: np.ndarray, rows: Rows, errors: PathErrors) -> float:
    if not errors.slides.alternation:
        return 0.0
    return float(-errors.slides.alternation / rows.step * np.median(np.abs(np.diff(times[rows.frames]))))


def _moves(aperture: Aperture, frames: slice, rows: Rows, errors: PathErrors) -> np.ndarray:
    """(N, 3) for one transmitter's frames. Late stamps move a frame by less where the arm is slow."""
    times, xy = aperture.times[frames], aperture.positions[frames, 0, :2]
    moves = np.zeros((len(times), 3))
    if delay := _delay(times, rows, errors):
        moves[:, :2] = np.stack([np.interp(times - delay, times, axis) - axis for axis in xy.T], axis=1)
    moves[rows.frames] += np.c_[np.outer(errors.slides.own[rows.row], rows.axes[:, 1]), errors.heights]
    return moves


def _profiles(aperture: Aperture, frames: slice, rows: Rows) -> tuple[np.ndarray, np.ndarray, float]:
    """(RX, cells, M) echoes from the range cells that hold any, the (RX, 2) offsets, and the noise's power."""
    k, signals = aperture.k, aperture.signals[frames]
    places = aperture.positions[frames][::16, :, :2].mean(0) @ rows.axes
    line = _one_line(places)
    cell = range_cell(k)
    farthest = min(1.25 * (aperture.plane - aperture.bounds[0, 2]), aperture.reach)
    steering = compression(k, np.arange(-LEAKAGE - cell, farthest, 0.8 * cell))
    some = power(signals[:: 1 + len(signals) // 1000].reshape(-1, len(k)) @ steering)
    noise = float(np.median(some, axis=0).min() / np.log(2) + 1e-6 * some.mean()) + 1e-9
    steering = steering[:, some.mean(0) >= min(1.5 * noise, some.mean(0).max())]
    lifts = phasor(aperture.excess[frames][rows.frames].T * np.float32(-k.mean()))
    profiles = [(steering.T @ signals[:, each].T).take(rows.frames, 1) * lifts[each] for each in line]
    return np.stack(profiles), places[line] - places[line].mean(0), noise


def _one_line(places: np.ndarray) -> np.ndarray:
    """The most receivers that lie in line with the first, in order. Of a square array's sides, that across the rows."""
    offsets = (places - places[0]) @ [1, 1j]
    lines = [np.zeros(1, int)]
    for offset in sorted(offsets[np.abs(offsets) > 1e-5], key=lambda offset: abs(np.sin(np.angle(offset)))):
        turned = offsets / offset
        members = np.flatnonzero(np.abs(turned.imag) < 0.1)
        lines.append(members[np.argsort(turned.real[members])])
    return max(lines, key=len)
