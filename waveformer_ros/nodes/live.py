"""A live scan, in which each chirp from the radar is joined to the robot's pose at its time stamp."""

import time
from collections import deque
from dataclasses import asdict, replace

import numpy as np

from waveformer_ros.capture import Batch
from waveformer_ros.errors import InputError
from waveformer_ros.nodes.base import BaseNode
from waveformer_ros.nodes.source import Source
from waveformer_ros.nodes.transforms import TransformTree
from waveformer_ros.readers.calibration_file import UNCALIBRATED
from waveformer_ros.ti.cfg import RECOMMENDED, load_chirps, read_cfg
from waveformer_ros.ti.chirps import Echoes
from waveformer_ros.ti.live import LiveRadar

_NOTABLE_SILENCE = 1.0  # seconds, at the end of a scan


class LiveSetup:
    """The connection to the radar and the TF listener, which serve every scan. The radar transmits only during one."""

    def __init__(self, node: BaseNode) -> None:
        self.values = values = node.values
        if not values["card_address"]:
            raise InputError("a live radar needs the parameter card_address: give the DCA1000's IPv4 address")
        cfg = node.path("cfg") or (RECOMMENDED if values["serial_port"] else None)
        self.radar = LiveRadar(
            load_chirps(cfg, values),
            values["card_address"],
            values["serial_port"] or "",
            read_cfg(cfg).commands if cfg else (),
            values["command_port"],
            values["data_port"],
            values["card_timeout"],
        )
        self.tree = TransformTree(node, values["fixed_frame"], values["radar_frame"], values["tf_timeout"] + 10)

    def source(self, duration: float) -> Source:
        return _LiveScan(self, duration)


class _LiveScan(Source):
    def __init__(self, rig: LiveSetup, duration: float) -> None:
        self._radar, self._tree, self._values, self._duration = rig.radar, rig.tree, rig.values, duration
        self.sweep = replace(rig.radar.chirps.sweep, path_bias=rig.values["path_bias"] or 0.0)
        self.notes = (UNCALIBRATED,) if rig.values["path_bias"] is None else ()
        self.fixed_frame = rig.tree.parent
        self._waiting: deque[Echoes] = deque()  # for their poses
        self._started: float | None = None
        self._running = False
        self._placed = self._unplaced = 0

    def start(self) -> None:
        self._radar.start()
        self._started, self._running = time.monotonic(), True

    def take(self) -> Batch | None:
        if self._running:
            self._listen()
        while self._waiting and self._has_waited(self._waiting[0].stamps[-1]):
            if (batch := self._place(self._waiting.popleft())) is not None:
                return batch
        if not (self._running or self._waiting or self.finished):
            self._conclude()
        return None

    def stop(self) -> None:
        if self._running:
            self._running = False
            if (silence := self._radar.silence) > _NOTABLE_SILENCE + self._radar.chirps.longest_pause:
                self.notes += (f"the card was silent for the last {silence:.1f} s",)
            self._queue(self._radar.stop())

    def counts(self) -> dict[str, int]:
        return {} if self._started is None else asdict(self._radar.counters) | {"frames_without_pose": self._unplaced}

    def _listen(self) -> None:
        self._queue(self._radar.poll())
        if self._duration and self._started is not None:
            self.progress = min(1.0, (time.monotonic() - self._started) / self._duration)
        if self.progress == 1:
            self.stop()
        elif self._radar.silence > (timeout := self._values["card_timeout"]) and self._radar.counters.packets:
            raise InputError(
                f"the card has been silent for {timeout:g} s (card_timeout) in mid-scan: check its cables and power, "
                "and that the radar is set to send frames without end"
            )

    def _queue(self, echoes: Echoes | None) -> None:
        if echoes is not None and len(echoes.stamps):
            self._waiting.append(echoes)
        self.dropped = self._radar.counters.dropped_chirps + self._unplaced

    def _has_waited(self, stamp: float) -> bool:
        """Whether to stop waiting for the pose at this stamp. A timeout fails the scan, except for its last frames."""
        horizon, timeout = self._tree.horizon, self._values["tf_timeout"]
        if stamp <= horizon and (horizon < time.time() + timeout or horizon == np.inf):
            return True
        if time.time() - stamp <= timeout:
            return False
        if self._running or not self._placed:
            raise self._tree.lookup_error(time.time())
        return True

    def _place(self, echoes: Echoes) -> Batch | None:
        known, positions, rotations = self._tree.at(echoes.stamps)
        self._placed += int(known.sum())
        self._unplaced += int((~known).sum())
        self.dropped = self._radar.counters.dropped_chirps + self._unplaced
        if not known.any():
            return None
        batch = echoes.placed(positions + rotations @ self._values["antenna_offset"], rotations)
        return batch if known.all() else batch[known]

    def _conclude(self) -> None:
        self.finished, counters = True, self._radar.counters
        if counters.dropped_chirps:
            self.notes += (f"dropped {counters.dropped_chirps:,} frames for {counters.lost_packets:,} lost packets",)
        if self._unplaced:
            self.notes += (f"dropped {self._unplaced:,} frames in gaps of TF: publish it at 20 Hz or more",)
