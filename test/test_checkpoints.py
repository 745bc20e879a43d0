import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from toy_training import Line

from waveformer_ros.completion.features import CHANNELS, PLAIN
from waveformer_ros.completion.heightnet import MAPS, HeightNet
from waveformer_ros.errors import InputError
from waveformer_ros.learning.checkpoints import describe, device_named, load, save

TENSORS = {"layer.weight": torch.tensor([[1.0, 2.0]]).half(), "layer.bias": torch.tensor([3.0]).half()}
FORMAT_1 = {"version": 1, "kind": "line", "config": {"inputs": 2}, "metadata": {}}


def written(path, tensors=TENSORS, **changes):
    save_file(tensors, path, {"waveformer": json.dumps(FORMAT_1 | changes)})
    return path


def test_weights_come_back_with_their_config_and_metadata(tmp_path):
    network = Line(inputs=5)
    torch.nn.init.normal_(network.layer.weight)
    save(network, tmp_path / "w.safetensors", {"steps": 3})
    loaded = load(Line, tmp_path / "w.safetensors", "cpu")
    assert torch.equal(loaded.layer.weight, network.layer.weight.half().float())
    assert not loaded.training
    assert describe(tmp_path / "w.safetensors")["metadata"] == {"steps": 3}


def test_the_first_format_stays_readable(tmp_path):
    assert load(Line, written(tmp_path / "w"), "cpu").layer.weight.tolist() == [[1, 2]]


def test_default_weights_that_state_no_depth_have_two_blocks(tmp_path):
    widths = [8, 8, 8, 8]
    path = written(tmp_path / "w", HeightNet(widths, 2).state_dict(), kind="heightnet", config={"widths": widths})
    assert load(HeightNet, path, "cpu").config == {"widths": widths, "depth": 2}


def test_default_weights_of_the_first_format_read_only_its_channels_and_give_plain_solids(tmp_path):
    first = {name: v for name, v in load(HeightNet).state_dict().items() if not name.startswith(HeightNet.grown)}
    config = load(HeightNet).config
    network = load(HeightNet, written(tmp_path / "w", first, kind="heightnet", config=config), "cpu")
    assert all(torch.equal(network.state_dict()[name], value) for name, value in first.items())
    maps = torch.rand(1, len(CHANNELS), 16, 16)
    answer = network(maps)
    maps[:, len(PLAIN) :] = 0
    torch.testing.assert_close(network(maps), answer)
    assert (answer[:, [MAPS.index("gap"), MAPS.index("seam")]] < 0).all()
    with pytest.raises(InputError, match="do not fit"):
        load(HeightNet, written(tmp_path / "w", first, kind="heightnet", config=config, version=2))


def test_default_weights_of_the_second_format_ignore_the_channel_that_it_lacks(tmp_path):
    shipped = load(HeightNet, device="cpu")
    second = shipped.state_dict() | {"detail.0.weight": shipped.detail[0].weight[:, :-1].contiguous()}
    network = load(
        HeightNet, written(tmp_path / "w", second, kind="heightnet", config=shipped.config, version=2), "cpu"
    )
    maps = torch.rand(1, len(CHANNELS), 16, 16)
    answer = network(maps)
    maps[:, CHANNELS.index("carton")] = 0
    torch.testing.assert_close(shipped(maps), answer)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "upgrade"),
        ({"kind": "other"}, "'other' network"),
        ({"config": {"inputs": 3}}, "do not fit"),
        ({"config": {"inputs": 10**12}}, "do not fit"),
        ({"config": {"depth": 3}}, "do not fit"),
        ({"config": None}, "do not fit"),
        ({"tensors": {"layer.bias": torch.zeros(1)}}, "do not fit"),
        ({"tensors": TENSORS | {"layer.bias": torch.tensor([torch.nan])}}, "not finite"),
    ],
)
def test_unfit_weights_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load(Line, written(tmp_path / "w", **changes))


def test_foreign_files_are_refused(tmp_path):
    save_file(TENSORS, tmp_path / "bare")
    torch.save(TENSORS, tmp_path / "pickled")
    (tmp_path / "empty").touch()
    for name in ("bare", "pickled", "empty", "absent", "."):
        with pytest.raises(InputError, match="waveformer train"):
            load(Line, tmp_path / name)


def test_there_is_no_fall_back_on_random_weights():
    with pytest.raises(InputError, match="not a file"):
        load(Line)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 250), st.binary(max_size=3), st.booleans())
def test_damage_gives_a_network_or_an_input_error(tmp_path_factory, place, junk, cut):
    path = written(tmp_path_factory.mktemp("damage") / "w")
    data = path.read_bytes()
    path.write_bytes(data[:place] + junk + (b"" if cut else data[place + len(junk) :]))
    try:
        assert load(Line, path, "cpu").layer.weight.isfinite().all()
    except InputError as error:
        assert str(path) in str(error)


def test_overflowing_weights_leave_the_old_file(tmp_path):
    path, network = written(tmp_path / "w"), Line()
    torch.nn.init.constant_(network.layer.weight, 1e6)
    with pytest.raises(InputError, match="not finite"):
        save(network, path)
    assert load(Line, path).layer.bias.item() == 3


def test_a_missing_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert device_named("auto").type == "cpu"
    for name in ("cuda", "gpu"):
        with pytest.raises(InputError, match=name):
            device_named(name)
