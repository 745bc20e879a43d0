import subprocess
import sys
from pathlib import Path

import pytest
from graph import WAIT

# isort: split
from waveformer_ros.errors import InputError
from waveformer_ros.nodes.parameters import PARAMETERS, reference
from waveformer_ros.readers.parameters import read_parameter_file

ROOT = Path(__file__).parents[1]
BY_NAME = {parameter.name: parameter for group in PARAMETERS.values() for parameter in group}


def test_the_reference_page_and_the_shipped_file_match_the_declarations():
    assert reference() in (ROOT / "docs/ros.md").read_text(), "paste `python -m waveformer_ros.nodes.parameters`"
    for name, value in read_parameter_file(ROOT / "config/params.yaml")["/**"].items():
        assert BY_NAME[name].checked(value) == BY_NAME[name].default


def test_whole_numbers_serve_as_numbers():
    assert repr(BY_NAME["support_height"].checked(0)) == "0.0"
    assert repr(BY_NAME["antenna_offset"].checked([0, 0, 0])) == "[0.0, 0.0, 0.0]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("path_bias", 150),
        ("path_bias", "0,15"),
        ("path_bias", float("nan")),
        ("path_bias", True),
        ("path_bias", [0.15]),
        ("antenna_offset", 0.01),
        ("antenna_offset", [0.0, 0.0]),
        ("data_port", 4098.5),
        ("method", "best"),
        ("input", 7),
    ],
)
def test_a_wrong_value_is_refused_with_what_is_allowed(name, value):
    with pytest.raises(InputError, match=f"{name} is .*; allowed: "):
        BY_NAME[name].checked(value)


def test_a_misspelt_parameter_gets_a_warning_and_ross_own_get_none():
    program = "from waveformer_ros.nodes.bridge import main; raise SystemExit(main())"
    arguments = [word for name in ("inptu:=demo", "use_sim_time:=true", "input:=live") for word in ("-p", name)]
    ended = subprocess.run(
        [sys.executable, "-c", program, "--ros-args", *arguments], capture_output=True, text=True, timeout=WAIT
    )
    assert "the parameter inptu is unknown" in ended.stderr and ended.stderr.count("is unknown") == 1


@pytest.mark.parametrize(
    ("node", "text", "words"),
    [
        ("bridge", "\ufeff/**:\r\n  ros__parameters:\r\n    input: live\r\n", "needs the parameter card_address"),
        ("selection", "/**:\n  ros__parameters:\n    gripper:\n      opening: 85\n", "gripper.opening is 85"),
        ("reconstruction", "/**:\n  ros__parameters:\n    weights: absent.safetensors\n", "absent.safetensors"),
        ("bridge", "input: live\n", "params.yaml"),
    ],
)
def test_a_wrongly_configured_node_exits_2_with_no_traceback(tmp_path, node, text, words):
    (tmp_path / "params.yaml").write_bytes(text.encode())
    program = f"from waveformer_ros.nodes.{node} import main; raise SystemExit(main())"
    command = [sys.executable, "-c", program, "--ros-args", "--params-file", tmp_path / "params.yaml"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=WAIT)
    assert ended.returncode == 2 and words in ended.stderr and "Traceback" not in ended.stderr, ended.stderr
