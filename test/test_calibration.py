"""Each stage of calibration against errors that were put in by hand."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from waveformer_ros.calibration.channels import find_channels
from waveformer_ros.calibration.edges import Edges, find_edges
from waveformer_ros.calibration.findings import Findings
from waveformer_ros.calibration.fixed_echoes import find_fixed_echoes
from waveformer_ros.calibration.multiples import subtract_multiples
from waveformer_ros.calibration.refocus import by_leakage, followed, refocused
from waveformer_ros.calibration.rows import find_rows
from waveformer_ros.calibration.self_calibration import calibrate
from waveformer_ros.capture import Batch, Capture
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.sar.aperture import aperture_of
from waveformer_ros.sar.omega_k import migrate
from waveformer_ros.sar.range_gate import GatedScan
from waveformer_ros.sar.ranges import wavenumbers
from waveformer_ros.simulation.faults import PERFECT
from waveformer_ros.simulation.procedural import ball, block, loft
from waveformer_ros.simulation.rig import THIN_SWEEP, Rig, simulate
from waveformer_ros.simulation.scenes import Material, Scene

RIG = Rig((0.24, 0.26), replace(THIN_SWEEP, path_bias=0.0), frame_step=0.0016, faults=PERFECT)
K, PATH = wavenumbers(RIG.sweep), RIG.path()
ROWS = np.arange(len(PATH)) * len(RIG.row_places) // len(PATH)
POINTS = np.array([[0.0, 0.01, -0.3], [0.03, -0.02, -0.31], [-0.02, 0.03, -0.33]])
VOLUME = (-0.1, 0.1, -0.1, 0.1, -0.38, -0.22)


def mirror(positions, distance=0.16, slope=(0.01, -0.02)):
    middles = positions[:, None] + RIG.rx_offsets / 2
    return np.exp(1j * (distance + middles[..., 2] + middles[..., :2] @ slope)[..., None] * K)


def points(positions, offsets=RIG.rx_offsets):
    paths = sum(np.linalg.norm(positions[:, None, None] + d[:, None] - POINTS, axis=-1) for d in (0 * offsets, offsets))
    return 0.1 * np.exp(0.5j * paths[..., None] * K).sum(2)


def noisy(signals, deviation=0.02):
    return (signals + deviation * np.random.default_rng(0).normal(size=(*signals.shape, 2)) @ [1, 1j]).astype("F")


def aperture(signals, stated=PATH, offsets=RIG.rx_offsets):
    return aperture_of(GatedScan.of(Capture.of(RIG.sweep, Batch(noisy(signals), stated, offsets), VOLUME)))


def moves(signals):
    heard = aperture(signals)
    calibrated = calibrate(heard)
    return (calibrated.aperture.positions - heard.positions)[:, 0], calibrated.findings


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


@pytest.mark.parametrize("angle", [0, 0.6])
@pytest.mark.parametrize("back_and_forth", [True, False])
def test_rows_are_found_at_any_heading(angle, back_and_forth):
    across, along = np.mgrid[:12, :40].astype(float)
    if back_and_forth:
        along[1::2] = along[1::2, ::-1]
    xy = (0.004 * across + 0.001j * along).ravel() * np.exp(1j * angle)
    rows = find_rows(np.c_[xy.real, xy.imag])
    assert (len(rows.frames), rows.shape[0]) == (480, 12)
    assert (rows.spacing, rows.step) == pytest.approx((0.004, 0.001))
    assert abs(rows.ways.sum()) == (0 if back_and_forth else 12)
    values = np.sin(50 * rows.along)
    np.testing.assert_allclose(rows.on_frames(rows.on_lattice(values)), values, atol=1e-5)


def test_a_spiral_has_no_rows_and_is_left_as_it_is():
    turn = np.sqrt(np.arange(1, 9000)) * 1.8
    path = 0.0007 * turn[:, None] * np.c_[np.cos(turn), np.sin(turn), 0 * turn]
    heard = aperture(points(path), path)
    moved = calibrate(heard).aperture.positions - heard.positions
    assert np.abs(moved).max() < 1e-4


@pytest.mark.parametrize("distance", [0.1, 0.16], ids=["before the cover", "in its range cell"])
def test_echoes_that_travel_with_the_radar_are_told_from_a_nearly_level_cover(distance):
    phases = np.arange(4)[:, None]
    fixed = 2 * np.exp(1j * (0.01 * K + phases)) + np.exp(1j * (distance * K - phases))
    found = find_fixed_echoes(noisy(fixed + mirror(PATH, slope=(0.002, 0.003))), PATH[:, :2], K)
    assert rms(found.signals - fixed) < 0.02
    assert found.ranges == pytest.approx((0.01, distance), abs=0.01)


def test_a_level_cover_does_not_travel_with_the_radar():
    found = find_fixed_echoes(noisy(mirror(PATH, slope=(0, 0))), PATH[:, :2], K)
    assert found.ranges == ()


@pytest.mark.parametrize("deviation", [0.02, 1.0], ids=["clear", "noise as loud as the cover"])
def test_the_frequency_response_and_a_dead_receiver_are_found(deviation):
    band = np.linspace(-0.5, 0.5, len(K))
    response = 10 ** (-(12 * band + 6 * band**2) / 20) * np.array([[1.1], [0], [0.8j], [1]])
    heard = aperture(noisy(mirror(PATH, slope=(0, 0.02)) * response, deviation))
    channels = find_channels(heard, np.zeros((1, 4, len(heard.k)), "F"))
    assert channels.live.tolist() == [True, False, True, True]
    wanted = np.array([np.interp(heard.k, K, row) for row in response[channels.live]])
    ratios = channels.responses[0, channels.live] / wanted
    assert np.abs(ratios / ratios.mean() - 1).max() < 0.15


def test_a_covers_multiples_are_subtracted_and_a_floor_at_twice_its_range_is_not():
    cover, floor = mirror(PATH), 0.3 * mirror(PATH, 0.32, (-0.01, 0.01))
    signals = noisy(cover + 0.3j * cover**2 - 0.09 * cover**3, 0.002)
    assert subtract_multiples(signals, PATH[:, :2], K, 0.8) == pytest.approx(0.3, abs=0.03)
    assert rms(signals - cover) < 0.05
    assert subtract_multiples(noisy(cover + floor), PATH[:, :2], K, 0.8) == 0


@pytest.mark.parametrize("cover", [1, 0], ids=["under a cover", "with no cover"])
@pytest.mark.parametrize("period", [24.3, 41.0])
def test_every_frames_height_is_found(cover, period):
    heights = 0.001 * np.sin(2 * np.pi * np.arange(len(PATH)) / period) + 0.0002 * (ROWS % 2 - 0.5)
    truth = PATH + heights[:, None] * [0, 0, 1]
    moved, findings = moves(cover * mirror(truth) + points(truth))
    assert rms(moved[:, 2] - heights) < (6e-5 if cover else 1.5e-4)
    assert findings.heights == pytest.approx(rms(heights), rel=0.1)


@pytest.mark.parametrize("slope", [-0.25, -0.15, 0, 0.15, 0.25])
@pytest.mark.parametrize("alternation", [0.0002, 0.0006])
def test_rows_that_alternate_are_told_from_a_slanting_echo(slope, alternation):
    heights = alternation * (ROWS % 2 - 0.5)
    moved, _ = moves(mirror(PATH + heights[:, None] * [0, 0, 1], 0.3, (slope, 0.01)))
    assert rms(moved[:, 2] - heights) < 6e-5


def test_a_square_array_is_focused_too():
    offsets = 0.0019 * np.array([[3, 0, 0], [3, 1, 0], [4, 0, 0], [4, 1, 0]])
    heights = 0.001 * np.sin(2 * np.pi * np.arange(len(PATH)) / 24.3)
    truth = PATH + heights[:, None] * [0, 0, 1]
    heard = aperture(mirror(truth) + points(truth, offsets), offsets=offsets)
    assert rms((calibrate(heard).aperture.positions - heard.positions)[:, 0, 2] - heights) < 6e-5


def test_every_rows_phase_and_slide_are_found_and_one_late_row():
    rng = np.random.default_rng(1)
    slides, phases = rng.normal(0, 0.001, ROWS[-1] + 1), rng.normal(0, 0.2, ROWS[-1] + 1)
    slides[20] = 0.015
    truth = PATH + slides[ROWS, None] * [0, 1, 0]
    moved, _ = moves((mirror(truth) + points(truth)) * np.exp(1j * phases[ROWS, None, None]))
    assert rms(moved[:, 1] - slides[ROWS]) < 0.0003
    assert rms(moved[:, 2] * K.mean() - phases[ROWS]) < 0.1


@pytest.mark.parametrize("cover", [1, 0], ids=["under a cover", "with no cover"])
def test_a_perfect_rig_is_left_alone(cover):
    moved, findings = moves(cover * mirror(PATH) + points(PATH))
    assert rms(moved) < 2e-5
    assert findings.corrections() == ()


def test_reversed_receivers_and_a_wrong_row_step_are_put_right():
    signals = mirror(PATH) + points(PATH)
    calibrated = calibrate(aperture(signals, PATH * [1.06, 1, 1], -RIG.rx_offsets))
    assert calibrated.findings.reversed_receivers
    assert calibrated.findings.row_scale == pytest.approx(1 / 1.06, abs=0.005)
    assert np.abs(calibrated.aperture.positions - aperture(signals).positions).max() < 0.0006


@pytest.mark.parametrize("period", [0.0065, 0.007, 0.0076, 0.0085])
@pytest.mark.parametrize("width", [1, 0.07], ids=["cover", "lid"])
def test_flutes_along_the_rows_do_not_turn_the_receivers_round(period, width):
    x = (PATH[:, None] + RIG.rx_offsets / 2)[..., 0, None]
    fluted = mirror(PATH) * (1 + 0.3 * np.cos(2 * np.pi * x / period)) / (1 + (x / width) ** 8)
    assert not calibrate(aperture(fluted + 0.1 * points(PATH))).findings.reversed_receivers


def test_a_slope_in_the_receivers_phases_is_told_from_the_scenes_slant():
    signals = points(PATH + np.array([0.06, 0, 0]))
    right = calibrate(aperture(signals)).aperture.signals
    sloped = calibrate(aperture(signals * np.exp(0.25j * np.arange(-1.5, 2)[:, None]))).aperture.signals
    assert np.abs(np.angle(np.sum(sloped * right.conj(), axis=(0, 2)))).max() < 0.03


@cache
def calibrated_scan(kind):
    cylinder = loft(np.array([-0.05, 0.05]), *np.full((2, 2), 0.03))
    shapes = {
        "plate": block(np.array([0.08, 0.07, 0.06])),
        "ball": ball(0.03),
        "rod": (cylinder[0][:, ::-1], cylinder[1]),
    }
    scene = Scene((Body(*shapes[kind]).moved([0, 0, -0.33]),), (Material(smoothing=0.003 * (kind != "plate")),), -0.36)
    return calibrate(aperture_of(GatedScan.of(simulate(scene, replace(RIG, aperture=(0.3, 0.3), leakage=0)))))


@pytest.mark.parametrize(("after", "kept"), [(-0.038, False), (0.003, True)])
def test_a_correction_that_leaves_the_edges_out_of_focus_is_not_kept(after, kept):
    before, then = (Edges(np.full(12, offset), np.zeros(12), np.zeros(12)) for offset in (-0.044, after))
    assert followed(before, then) == kept


def edges_in(aperture):
    spectrum = migrate(aperture, 0.0015, aperture.footprint + np.array([[-0.03], [0.03]]))
    return find_edges(spectrum, -0.3 - 0.01, spectrum.window(np.full(2, -0.1), np.full(2, 0.1)))


@pytest.mark.parametrize("error", [0, 0.022])
def test_a_plates_edges_show_how_far_off_the_ranges_are(error):
    aperture = calibrated_scan("plate").aperture
    edges = edges_in(replace(aperture, signals=(aperture.signals * np.exp(1j * error * aperture.k)).astype("F")))
    assert len(edges.offsets) > 30
    assert np.median(edges.offsets) == pytest.approx(error, abs=0.003)


@pytest.mark.parametrize("kind", ["ball", "rod"])
def test_a_curved_mirrors_focus_is_not_taken_for_a_wrong_path_bias(kind):
    calibrated = calibrated_scan(kind)
    assert refocused(calibrated, edges_in(calibrated.aperture)).aperture is calibrated.aperture


@pytest.mark.parametrize(
    ("angles", "offsets", "scale", "bias", "doubt"),
    [
        ((0, 90), (0.03, 0.03), 1, 0.06, 0),
        ((0, 90), (-0.0371, 0), 1 / 1.06, 0, 0),
        ((45, 135), (0.03, 0.03), 1, 0, 0.03),
        ((0, 90), (0.005, -0.005), 1, 0, 0),
    ],
    ids=["bias", "step", "either", "neither"],
)
def test_edges_that_face_both_ways_tell_the_row_step_from_the_path_bias(angles, offsets, scale, bias, doubt):
    calibrated = replace(calibrated_scan("plate"), findings=Findings(row_step=0.004))
    edges = Edges(np.repeat(offsets, 12), np.radians(np.repeat(angles, 12)), np.full(24, -0.3))
    found = refocused(calibrated, edges).findings
    assert (found.row_scale, found.bias_change, found.range_doubt) == pytest.approx((scale, bias, doubt), abs=0.004)


@pytest.mark.parametrize(
    ("leakage", "change", "doubt"), [(None, 0, 0), (-0.03, 0, 0), (0.08, 0.16, 0.08), (0.15, 0, 0.15)]
)
def test_leakage_far_from_zero_range_puts_the_path_bias_in_doubt(leakage, change, doubt):
    found = by_leakage(replace(calibrated_scan("plate"), findings=Findings(leakage=leakage))).findings
    assert (found.bias_change, found.range_doubt) == (change, doubt)
