from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from targets import SHARED, edited, edits, fuzz, needs_shared, read_or_refuse, some_chirps

from waveformer_ros.errors import InputError
from waveformer_ros.ti.cfg import RECOMMENDED, format_cfg, load_chirps, parse_cfg, read_cfg

TEXT = RECOMMENDED.read_text()


@needs_shared
@pytest.mark.parametrize(
    ("name", "start", "step", "samples", "order", "loops", "period", "layout", "refusal"),
    [
        ("ibaiGorordo/1443config", 77.7e9, 50e6, 64, (1, 3, 2), 16, 50, "4-lane-qi", None),
        ("pyRadar/xWR1843_profile_3D", 77.7e9, 50e6, 64, (1, 3, 2), 32, 200, "2-lane-qi", None),
        ("xwr_raw_ros/1843_range_v0", 77.455e9, 31.085605e6, 112, (1, 3, 2), 20, 33, "2-lane-qi", None),
        ("xwr_raw_ros/2944_v0", 77.49e9, 13.43828e6, 256, (1, 3, 4), 32, 33.33, "2-lane-qi", "real"),
        ("xwr_raw_ros/6843aop_doppler_v0", 60.7e9, 50e6, 64, (1, 2, 3), 32, 66.667, "2-lane-qi", None),
        (
            "xwr_raw_ros/6843ods_range_v0",
            60.7e9,
            10.527424e6,
            128,
            (1, 2, 3),
            20,
            50,
            "2-lane-qi",
            "6843isk or 6843ods",
        ),
    ],
)
def test_users_files_read_correctly(name, start, step, samples, order, loops, period, layout, refusal):
    path = SHARED / f"radar/cfg/{name}.cfg"
    chirps = read_cfg(path).chirps
    assert (chirps.sweep.start, chirps.sweep.step, chirps.samples) == pytest.approx((start, step, samples))
    assert (chirps.transmitters, chirps.loops, chirps.frame_period_ms, chirps.layout) == (order, loops, period, layout)
    if refusal:
        with pytest.raises(InputError, match=refusal):
            load_chirps(path, {})
    else:
        assert load_chirps(path, {}) == replace(chirps, board="6843aop" if "aop" in name else "")


def test_the_recommended_profile_can_be_imaged():
    sweep = load_chirps(RECOMMENDED, {}).sweep
    assert (sweep.start, sweep.step, sweep.samples) == (77.7e9, 25e6, 128)


def test_another_board_needs_its_antennas(tmp_path):
    (tmp_path / "a.cfg").write_text(TEXT.replace("xWR18xx", "xWR18xx_AOP"))
    with pytest.raises(InputError, match="antennas of xWR18xx_AOP"):
        load_chirps(tmp_path / "a.cfg", {"chirp.antennas": []})
    chirps = load_chirps(tmp_path / "a.cfg", {"chirp.antennas": [0.01] * 12 + [0] * 3, "chirp.layout": "4-lane-iq"})
    assert (chirps.antenna_offsets(np.arange(2))[1] == 0.01).all()
    assert chirps.layout == "4-lane-iq"


def test_each_chirp_has_its_own_time_and_antennas():
    chirps = some_chirps(transmitters=(1, 3, 2), loops=2, receivers=(0, 3))
    assert chirps.times(np.arange(8)) * 1e3 == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5, 3, 3.1])
    tx, rx = chirps.antenna_offsets(np.arange(3, 6))
    np.testing.assert_allclose(tx * 1e3, [[0, 0, 0], [-7.59, 0, 0], [-3.795, -1.8975, 0]])
    np.testing.assert_allclose((tx[:, None] + rx) * 1e3, [[[10.6925, 0, 0], [5, 0, 0]]] * 3, atol=1e-9)


def test_what_is_formatted_reads_back():
    chirps = some_chirps(transmitters=(3, 1), receivers=(0, 2), loops=4, layout="2-lane-qi")
    assert parse_cfg(format_cfg(chirps)).chirps == chirps


@pytest.mark.parametrize(
    "save",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.replace(" ", " \t").replace("\n", "  % note\n\n  ").encode(),
        lambda text: ("# 40 \N{MICRO SIGN}s\n" + text).encode("cp1252"),
        lambda text: text.replace("profileCfg", "profilecfg").rstrip().encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, save):
    (tmp_path / "a.cfg").write_bytes(save(TEXT))
    assert read_cfg(tmp_path / "a.cfg") == read_cfg(RECOMMENDED)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TEXT, "", "lacks profileCfg"),
        (" 77 ", " 77,0 ", "line 11.*point for decimals"),
        (" 77 ", " 77e9 ", "start_ghz"),
        (" 4000 0 0 30", "", "10 arguments: give 14"),
        (" 128 ", " nan ", "'nan'"),
        ("0 0 0 0 0 0 0 1", "0 0 0 0 0 0 0 5", "one transmitter a chirp"),
        ("0 0 0 0 0 0 0 1", "0 0 0 0 0 0 0 4", "TX3"),
        ("0 0 0 0 0 0 0 1", "0 0 0 1 0 0 0 1", "departs"),
        ("0 0 0 0 0 0 0 1", "0 0 1 0 0 0 0 1", "profiles"),
        ("frameCfg 0 0", "frameCfg 0 1", "chirp 1"),
        ("frameCfg", "advFrameCfg", "advanced"),
        ("lvdsStreamCfg -1 0", "lvdsStreamCfg -1 1", "bare ADC data"),
        ("lowPower 0 0", "bpmCfg -1 1 0 1", "together"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "a.cfg").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_chirps(tmp_path / "a.cfg", {})


@fuzz
@given(edits)
def test_a_damaged_file_is_read_or_refused(tmp_path, changes):
    (tmp_path / "a.cfg").write_bytes(edited(format_cfg(some_chirps(transmitters=(1, 2))).encode(), changes))
    read_or_refuse(lambda: load_chirps(tmp_path / "a.cfg", {}))
