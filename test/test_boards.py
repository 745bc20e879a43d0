import numpy as np
import pytest
from targets import some_chirps

from waveformer_ros.errors import InputError
from waveformer_ros.ti.cfg import format_cfg, load_chirps


@pytest.mark.parametrize(
    ("board", "azimuth", "elevation", "signs"),
    [
        ("6843isk", "0 1 2 3 2 3 4 5 4 5 6 7", "1 1 1 1 0 0 0 0 1 1 1 1", [1, 1, 1, 1]),
        ("6843ods", "0 0 1 1 2 2 3 3 2 2 3 3", "0 1 1 0 0 1 1 0 2 3 3 2", [1, -1, -1, 1]),
        ("6843aop", "1 1 0 0 3 3 2 2 1 1 0 0", "1 0 1 0 3 2 3 2 3 2 3 2", [1, -1, 1, -1]),
    ],
)
def test_the_virtual_arrays_are_those_of_tis_demos(board, azimuth, elevation, signs):
    """The demos' antGeometry0, antGeometry1 and antPhaseRot: in half wavelengths, right and down."""
    chirps = some_chirps(start_ghz=60.0, transmitters=(1, 2, 3), board=board)
    echoes = chirps.echoes(np.arange(3), np.ones((3, 4, 64), np.complex64), np.zeros(3))
    virtual = (2 * echoes.tx_offsets[:, None] + echoes.rx_offsets).reshape(12, 3)[:, :2] * [-1, 1] / 2.5e-3
    np.testing.assert_allclose(
        virtual - virtual.min(axis=0), np.array([azimuth.split(), elevation.split()], int).T, atol=1e-9
    )
    assert echoes.signals[0, :, 0].tolist() == signs


@pytest.mark.parametrize(
    ("platform", "start", "board"),
    [("xWR16xx", 77, "1642boost"), ("xWR68xx_AOP", 60, "6843aop"), ("xWR68xx", 60, None), ("", 60, None)],
)
def test_the_device_names_the_board_unless_it_comes_on_several(tmp_path, platform, start, board):
    (path := tmp_path / "a.cfg").write_text(f"% Platform:{platform}\n" + format_cfg(some_chirps(start_ghz=start)))
    if board:
        assert load_chirps(path, {}).board == board
    else:
        with pytest.raises(InputError, match=r"--board.*6843isk or 6843ods"):
            load_chirps(path, {})
    assert load_chirps(path, {"chirp.board": "6843ods"}).board == "6843ods"


def test_the_1642_has_two_transmitters_two_wavelengths_apart():
    tx, _ = some_chirps(transmitters=(1, 2), board="1642boost").antenna_offsets(np.arange(2))
    np.testing.assert_allclose(tx[1] - tx[0], [-7.59e-3, 0, 0])
    with pytest.raises(InputError, match="1642boost with TX3"):
        some_chirps(transmitters=(1, 3), board="1642boost").antenna_table()
