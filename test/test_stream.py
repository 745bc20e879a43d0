import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from targets import fuzz, packets_of, some_chirps

from waveformer_ros.errors import InputError
from waveformer_ros.ti import dca1000
from waveformer_ros.ti.assembly import Assembler, Counters
from waveformer_ros.ti.clock_sync import ClockSync
from waveformer_ros.ti.dca1000 import PAYLOAD_BYTES, Command, Packet, pack_packet, parse_packet
from waveformer_ros.ti.stream import Stream


def assembled(datagrams, chirp_bytes):
    assembler = Assembler(chirp_bytes, counters := Counters())
    for datagram in datagrams:
        assembler.add(parse_packet(datagram), 0.0)
    assembler.finish()
    numbers, data = assembler.take()
    return numbers, np.frombuffer(data, np.uint8).reshape(-1, chirp_bytes), counters


def random_chirps(count, chirp_bytes):
    return np.random.default_rng(0).integers(0, 256, (count, chirp_bytes), np.uint8)


def test_messages_have_the_documented_bytes():
    assert dca1000.pack_request(Command.CONNECT).hex() == "5aa509000000aaee"
    assert dca1000.pack_request(Command.CONFIGURE, dca1000.configuration(2)).hex() == "5aa50300060001020102031eaaee"
    assert dca1000.packet_settings(25).hex() == "be05350c0000"
    assert dca1000.parse_reply(bytes.fromhex("5aa505000100aaee")) == (Command.START, 1)
    assert parse_packet(bytes.fromhex("0200000003000000010061")) == Packet(2, 2**32 + 3, b"a")


@pytest.mark.parametrize("chirp_bytes", [256, 1024, PAYLOAD_BYTES, 2 * PAYLOAD_BYTES, 8192])
def test_n_chirps_in_give_n_out(chirp_bytes):
    """OpenRadar#56, pyRadar#10."""
    sent = random_chirps(37, chirp_bytes)
    numbers, chirps, counters = assembled(packets_of(sent.tobytes()), chirp_bytes)
    assert numbers.tolist() == list(range(37))
    np.testing.assert_array_equal(chirps, sent)
    assert (counters.chirps, counters.dropped_chirps, counters.lost_packets) == (37, 0, 0)


@pytest.mark.parametrize("chirp_bytes", [256, PAYLOAD_BYTES, 8192])
@pytest.mark.parametrize("seed", range(3))
def test_faults_damage_only_their_own_chirps(chirp_bytes, seed):
    """pyRadar#38."""
    sent = random_chirps(2_000_000 // chirp_bytes, chirp_bytes)
    clean = packets_of(sent.tobytes())
    came = [*packets_of(sent.tobytes(), loss=0.01, repeats=0.05, reordering=0.05, seed=seed), clean[-1]]
    lost = [parse_packet(datagram) for datagram in set(clean) - set(came)]
    damaged = {at // chirp_bytes for packet in lost for at in range(packet.offset, packet.offset + PAYLOAD_BYTES)}
    numbers, chirps, counters = assembled(came, chirp_bytes)
    assert numbers.tolist() == sorted(set(range(len(sent))) - damaged)
    np.testing.assert_array_equal(chirps, sent[numbers])
    assert (counters.lost_packets, counters.dropped_chirps) == (len(lost), len(damaged))
    assert counters.repeated_packets == len(came) - len(set(came))
    assert counters.reordered_packets > 0


def test_a_listener_that_joins_late_follows_offsets_past_32_bits():
    """pyRadar#38."""
    sent, first = random_chirps(40, 8192), 2**32 // 8192 - 20
    packets = [parse_packet(datagram) for datagram in packets_of(sent.tobytes())][1:]
    moved = [pack_packet(packet._replace(offset=packet.offset + first * 8192)) for packet in packets]
    numbers, chirps, counters = assembled(moved, 8192)
    assert numbers.tolist() == list(range(first + 1, first + 40))
    np.testing.assert_array_equal(chirps, sent[1:])
    assert counters.dropped_chirps == 0


def fitted(radar_times, arrivals):
    fit, stamps, done = ClockSync(), [], 0
    for part in np.array_split(np.arange(len(arrivals)), len(arrivals) // 30):
        fit.observe(radar_times[part], arrivals[part])
        fit.check_rate()
        if fit.settled:
            stamps.append(fit.stamps(radar_times[done : (done := part[-1] + 1)]))
    return np.concatenate(stamps)


@pytest.mark.parametrize("drift", [-2e-4, 0, 2e-4])
def test_stamps_are_even_and_rising_under_bursty_delivery(drift):
    """ti_mmwave_rospkg#48."""
    radar_times = np.arange(20_000) * 0.003
    true = 1.7e9 + radar_times * (1 + drift)
    bursts = true[0] + np.cumsum(np.random.default_rng(1).exponential(0.03, 3000))
    stamps = fitted(radar_times, bursts[np.searchsorted(bursts, true)])
    assert np.abs(np.diff(stamps) / 0.003 - 1).max() < 0.005
    assert np.abs(stamps - true).max() < 1e-3


def test_a_wrong_frame_period_is_refused():
    with pytest.raises(InputError, match="frame period"):
        fitted(np.arange(3000) * 0.003, np.arange(3000) * 0.004)


@pytest.mark.parametrize("card_restarts", [False, True])
def test_a_second_run_gets_its_own_stamps(card_restarts):
    chirps = some_chirps(samples=364, rate_ksps=12_000.0)  # four packets a chirp
    stream, packets = Stream(chirps), packets_of(bytes(100 * chirps.wire.chirp_bytes))
    for start, run in ((10, packets[:200]), (20, packets[:200] if card_restarts else packets[200:])):
        for at, datagram in enumerate(run):
            stream.add(datagram, start + at // 4 * 0.003)
    stream.flush()
    np.testing.assert_allclose(stream.take().stamps, np.add.outer([10, 20], np.arange(50) * 0.003).ravel())


@pytest.mark.parametrize("radar_pauses", [False, True], ids=["the host stalls", "the radar pauses"])
def test_a_chirp_that_straddles_a_pause_is_kept_with_its_own_stamp(radar_pauses):
    chirps = some_chirps(samples=364, rate_ksps=12_000.0)  # four packets a chirp
    stream, true = Stream(chirps), 10 + 0.003 * np.arange(900) + radar_pauses * (np.arange(900) > 300)
    for at, datagram in enumerate(packets_of(bytes(900 * chirps.wire.chirp_bytes))):
        stream.add(datagram, true[at // 4] if at < 1202 else max(true[at // 4], true[300] + 1.003))
    stream.finish()
    assert stream.counters.dropped_chirps == 0
    np.testing.assert_allclose(stream.take().stamps, true, rtol=0, atol=1e-6)


@fuzz
@given(
    st.lists(
        st.binary(max_size=24)
        | st.builds(pack_packet, st.builds(Packet, st.integers(0), st.integers(0, 200), st.binary(max_size=90)))
    )
)
def test_any_datagrams_give_whole_chirps_with_rising_stamps(datagrams):
    stream = Stream(some_chirps(samples=2))
    for at, datagram in enumerate(datagrams):
        stream.add(datagram, at * 0.01 + at // 4)
        assert dca1000.parse_reply(datagram) is None or len(datagram) == 8
        assert dca1000.parse_request(datagram) is None or len(datagram) >= 8
    stream.flush()
    echoes = stream.take()
    assert stream.counters.chirps == (0 if echoes is None else len(echoes.signals))
    assert echoes is None or (np.diff(echoes.stamps) > 0).all()


def test_a_backlog_at_the_start_does_not_delay_the_stamps():
    radar_times = np.arange(2000) * 0.003
    np.testing.assert_allclose(
        fitted(radar_times, 50 + np.maximum(radar_times, 2.0)), 50 + radar_times, rtol=0, atol=1e-6
    )
