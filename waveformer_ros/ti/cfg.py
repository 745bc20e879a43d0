"""TI's .cfg files: the commands that the mmWave SDK's demo firmware takes over its serial port."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from waveformer_ros.errors import InputError
from waveformer_ros.files import read_text
from waveformer_ros.ti.chirps import Chirps, given_settings, unknown_board

RECOMMENDED = Path(__file__).parents[1] / "radar" / "profiles" / "xwr1843.cfg"

# The commands that are read, and how many arguments each may have.
_ARGUMENTS = {
    "profileCfg": (14,),
    "chirpCfg": (8,),
    "frameCfg": (7, 8),  # the AWR2944 has the sample count before the period
    "channelCfg": (3, 5),  # and may have two more, for Ethernet's clock
    "adcCfg": (2,),
    "adcbufCfg": (4, 5),  # old xWR14xx files have no subframe
    "lvdsStreamCfg": (4,),
    "bpmCfg": (4,),
    "dfeDataOutputMode": (1,),
}
_SPELLINGS = {name.lower(): name for name in _ARGUMENTS}


@dataclass(frozen=True)
class Cfg:
    chirps: Chirps
    commands: tuple[str, ...] = ()  # without comments
    platform: str = ""  # as the Visualizer's comment names it, or empty
    obstacles: tuple[str, ...] = ()  # why its stream cannot be imaged


def read_cfg(path: Path) -> Cfg:
    text = read_text(path)
    try:
        return parse_cfg(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_chirps(path: Path | None, parameters: Mapping[str, Any], imaged: bool = True) -> Chirps:
    """From a .cfg, whose layout and antennas the parameters may override, or else from the parameters alone.

    Chirps that are to be `imaged` must stream plainly, from known antennas.
    """
    cfg = Cfg(Chirps.from_parameters(parameters)) if path is None else read_cfg(path)
    given = given_settings(parameters)
    chirps = replace(cfg.chirps, **{name: given[name] for name in ("layout", "antennas") if name in given})
    if imaged:
        if cfg.obstacles:
            raise InputError(f"{path}: {cfg.obstacles[0]}")
        if not chirps.antennas and not re.fullmatch(r"(?i)|[xai]wr1[48](xx|43)(boost)?", cfg.platform):
            raise unknown_board(cfg.platform)
        chirps.antenna_table()
    return chirps


def parse_cfg(text: str) -> Cfg:
    commands, given = _read_lines(text)
    if missing := [name for name in list(_ARGUMENTS)[:6] if name not in given]:
        advanced = any(command.lower().startswith("advframecfg") for command in commands)
        raise InputError(
            "it uses advanced frames: use frameCfg"
            if advanced and "frameCfg" in missing
            else f"it lacks {', '.join(missing)}: export the whole file from TI's Demo Visualizer"
        )
    last = {name: lines[-1] for name, lines in given.items()}  # as on the device, a later command wins
    frame = last["frameCfg"]
    profile, transmitters = _firing_order(given, _whole(frame[0]), _whole(frame[1]))
    rx_mask, tx_mask = map(_whole, last["channelCfg"][:2])
    if disabled := [tx for tx in transmitters if not tx_mask >> (tx - 1) & 1]:
        raise InputError(f"a chirp uses TX{disabled[0]}, which channelCfg's mask {tx_mask} leaves off: enable it")
    real, swap, apart = last["adcbufCfg"][-4:-1]
    chirps = Chirps(
        start_ghz=profile[1],
        idle_us=profile[2],
        adc_start_us=profile[3],
        ramp_end_us=profile[4],
        slope_mhz_us=profile[7],
        samples=_whole(profile[9]),
        rate_ksps=profile[10],
        frame_period_ms=frame[-3],
        loops=_whole(frame[2]),
        transmitters=transmitters,
        receivers=tuple(_bits(rx_mask)),
        layout=f"{2 if apart else 4}-lane-{'qi' if swap else 'iq'}",
    )
    _, header, content, software = last.get("lvdsStreamCfg", [-1, 0, 1, 0])
    obstacles = (
        (real or not last["adcCfg"][1], "its samples are real, and only complex ones are read: set `adcCfg 2 1`"),
        (last["adcCfg"][0] != 2, "its samples do not have 16 bits: set `adcCfg 2 1`"),
        (header or software or content != 1, "it does not stream bare ADC data: set `lvdsStreamCfg -1 0 1 0`"),
        (last.get("bpmCfg", [0, 0])[1], "its transmitters fire together: turn bpmCfg off"),
        (last.get("dfeDataOutputMode", [1]) != [1], "it does not send plain frames: set `dfeDataOutputMode 1`"),
    )
    platform = re.search(r"(?im)^[ \t]*[%#][ \t]*Platform[ \t]*:[ \t]*(\w{1,40})", text)
    return Cfg(chirps, commands, platform[1] if platform else "", tuple(why for found, why in obstacles if found))


def format_cfg(chirps: Chirps) -> str:
    """The commands that set these chirps. A real board needs the demo's other commands too."""
    c = chirps
    lines = [
        "sensorStop",
        "flushCfg",
        "dfeDataOutputMode 1",
        f"channelCfg {sum(1 << rx for rx in c.receivers)} {sum(1 << tx - 1 for tx in set(c.transmitters))} 0",
        "adcCfg 2 1",
        f"adcbufCfg -1 0 {int(c.layout.endswith('qi'))} {int(c.wire.order == '2-lane')} 1",
        f"profileCfg 0 {c.start_ghz} {c.idle_us} {c.adc_start_us} {c.ramp_end_us} 0 0 {c.slope_mhz_us} 1 "
        f"{c.samples} {c.rate_ksps} 0 0 30",
        *(f"chirpCfg {at} {at} 0 0 0 0 0 {1 << tx - 1}" for at, tx in enumerate(c.transmitters)),
        f"frameCfg 0 {len(c.transmitters) - 1} {c.loops} 0 {c.frame_period_ms} 1 0",
        "lvdsStreamCfg -1 0 1 0",
        "sensorStart",
    ]
    return "\n".join(lines) + "\n"


def _read_lines(text: str) -> tuple[tuple[str, ...], dict[str, list[list[float]]]]:
    """Every command as it is to be sent, and the arguments of those that are read, since the last flushCfg."""
    commands: list[str] = []
    given: dict[str, list[list[float]]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := re.split(r"%|#|//", line)[0].split()):
            continue
        name = _SPELLINGS.get(words[0].lower(), words[0])
        commands.append(" ".join([name, *words[1:]]))
        if name == "flushCfg":
            given.clear()
        if name not in _ARGUMENTS:
            continue
        if len(words) - 1 not in _ARGUMENTS[name]:
            wanted = " or ".join(map(str, _ARGUMENTS[name]))
            raise InputError(f"line {number}: {name} has {len(words) - 1} arguments: give {wanted}, between spaces")
        given.setdefault(name, []).append([_number(word, f"line {number}: {name}") for word in words[1:]])
    return tuple(commands), given


def _number(word: str, where: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} has the argument {word!r:.40}: give a number, with a point for decimals")


def _whole(value: float) -> int:
    if not (value.is_integer() and 0 <= value < 1 << 16):
        raise InputError(f"{value:g} stands where a count, index or mask belongs: give a whole number under 65536")
    return int(value)


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def _firing_order(given: dict[str, list[list[float]]], first: int, last: int) -> tuple[list[float], tuple[int, ...]]:
    """The profile of a frame's chirps, and the transmitter of each."""
    if not first <= last < 512:
        raise InputError(f"frameCfg runs from chirp {first} to {last}: give the first, then the last, under 512")
    transmitters, profiles = [], set()
    for index in range(first, last + 1):
        chirp = next((line for line in reversed(given["chirpCfg"]) if line[0] <= index <= line[1]), None)
        if chirp is None:
            raise InputError(f"frameCfg uses chirp {index}, which no chirpCfg defines: add it")
        if any(chirp[3:7]):
            raise InputError(f"chirp {index} departs from its profile: set chirpCfg's four offsets to 0")
        if len(firing := _bits(_whole(chirp[7]))) != 1:
            raise InputError(f"chirp {index} has the TX mask {chirp[7]:g}: fire one transmitter a chirp (1, 2 or 4)")
        transmitters.append(firing[0] + 1)
        profiles.add(chirp[2])
    defined = {line[0]: line for line in given["profileCfg"]}
    if len(profiles) != 1 or not profiles <= defined.keys():
        raise InputError(f"the chirps use the profiles {sorted(profiles)}: use one, and define it with profileCfg")
    return defined[profiles.pop()], tuple(transmitters)
