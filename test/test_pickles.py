import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from targets import edited, edits, fuzz, read_or_refuse

from waveformer_ros.errors import InputError
from waveformer_ros.readers.pickles import read_plain

LOG = {
    "names": [np.str_("17"), "18", np.int64(19)],
    "times": np.array([1.5, -1], ">f8"),
    "labels": np.array(["a", "bc"]),
    "mixed": np.array([1, "a", None], object),
    "none": np.zeros(0),
    "flag": np.bool_(True),
}
PLAIN = {"names": ["17", "18", 19], "times": [1.5, -1], "labels": ["a", "bc"], "mixed": [1, "a", None], "none": []}


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_numpy_values_become_plain(tmp_path, protocol):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(LOG, protocol))
    assert read_plain(tmp_path / "a.pkl") == PLAIN | {"flag": True}


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_numpy_1_and_2_are_both_read(tmp_path, module):
    data = pickle.dumps(LOG, 2).replace(b"numpy._core", b"numpy.core").replace(b"numpy.core", module)
    (tmp_path / "a.pkl").write_bytes(data)
    assert read_plain(tmp_path / "a.pkl")["times"] == [1.5, -1]


@pytest.mark.parametrize("wrap", [lambda item: item, lambda item: np.array([item], object)])
def test_code_is_refused_and_not_run(tmp_path, wrap):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"key": wrap(Code())}))
    with pytest.raises(InputError, match=r"holds code.*mkdir"):
        read_plain(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "data", [b"", pickle.dumps(LOG)[:-9], b"\x80\x04Nr\xff\xff\xff\x7f.", b"\x80\x05\x96" + b"\x7f" * 8]
)
def test_a_cut_file_or_an_absurd_length_is_refused(tmp_path, data):
    (tmp_path / "a.pkl").write_bytes(data)
    with pytest.raises(InputError, match="cut short"):
        read_plain(tmp_path / "a.pkl")


@fuzz
@given(edits)
def test_a_damaged_pickle_is_read_or_refused(tmp_path, changes):
    (tmp_path / "a.pkl").write_bytes(edited(pickle.dumps(LOG), changes))
    read_or_refuse(lambda: read_plain(tmp_path / "a.pkl"))
