"""A capture, a bag, a recording or the simulated demo, played as if it were a radar."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tf2_msgs.msg import TFMessage

from waveformer_ros.capture import Batch, Capture
from waveformer_ros.errors import InputError
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.base import BaseNode
from waveformer_ros.nodes.conversions import to_transform
from waveformer_ros.nodes.source import Source
from waveformer_ros.readers import messages
from waveformer_ros.readers.calibration_file import Calibration
from waveformer_ros.readers.formats import SAMPLES_ONLY, locate, open_capture
from waveformer_ros.readers.poses import IDENTITY
from waveformer_ros.ti.chirps import given_settings

_PIECE = 0.1  # seconds of frames in a batch, at a given rate


class Player:
    """Opens the input for each scan, and publishes the radar's pose on TF as a robot would."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._values = node, node.values
        self._tf, self._static = topics.TF.publisher(node), topics.TF_STATIC.publisher(node)

    def source(self, duration: float) -> Source:
        capture, frame = self._open()
        calibration = Calibration(self._values["path_bias"], tuple(self._values["antenna_offset"]))
        return _Replay(self, calibration.apply(capture), frame, self._values["rate"])

    def show(self, batch: Batch, fixed_frame: str, is_first: bool) -> None:
        """Publish the batch's last pose. It is stamped with the present time, because tf2 drops old transforms."""
        radar_frame = self._values["radar_frame"]
        if is_first:
            header, places = self._node.header(radar_frame), messages.receiver_places(batch, radar_frame)
            self._static.publish(
                TFMessage(transforms=[to_transform(header, *entry, IDENTITY) for entry in places.items()])
            )
        _, positions, quaternions = messages.radar_poses(batch[-1:])
        pose = to_transform(self._node.header(fixed_frame), radar_frame, positions[0], quaternions[0])
        self._tf.publish(TFMessage(transforms=[pose]))

    def _open(self) -> tuple[Capture, str]:
        values, frame = self._values, self._values["fixed_frame"]
        if values["input"] == "demo":
            from waveformer_ros.simulation.rig import simulate
            from waveformer_ros.simulation.scenes import demo_scene

            return simulate(demo_scene()), frame
        kind, path = locate(Path(values["input"]).expanduser())
        if kind in SAMPLES_ONLY:
            if values["poses"] is None and values["raster"] is None:
                raise InputError(f"{path} holds only samples: set the bridge's poses and start_time, or its raster")
            options = {name: values[name] for name in ("start_time", "raster", "row_length")} | given_settings(values)
            return open_capture(path, cfg=self._node.path("cfg"), poses=self._node.path("poses"), **options), frame
        if kind == "bag":
            from waveformer_ros.readers.bags import fixed_frame_of  # rosbags is slow to import

            frame = fixed_frame_of(path)
        return open_capture(path), frame


class _Replay(Source):
    can_pause = True

    def __init__(self, player: Player, capture: Capture, fixed_frame: str, rate: float) -> None:
        self.sweep, self.volume, self.notes, self.fixed_frame = (
            capture.sweep,
            capture.volume,
            capture.notes,
            fixed_frame,
        )
        self._player, self._capture, self._rate = player, capture, rate
        self._batches = self._pieces()
        self._frames, self._started = 0, 0.0

    def start(self) -> None:
        self._started = time.monotonic()

    def take(self) -> Batch | None:
        if self.finished or (self._rate and self._frames > self._rate * (time.monotonic() - self._started)):
            return None
        batch = next(self._batches, None)
        if batch is None:
            self.finished = True
            return None
        self._player.show(batch, self.fixed_frame, not self._frames)
        self._frames += len(batch.signals)
        self.progress = self._frames / self._capture.frames
        return batch

    def stop(self) -> None:
        if not self.finished:
            self.finished = True
            self.notes += (f"the replay was ended after {self._frames:,} of {self._capture.frames:,} frames",)

    def _pieces(self) -> Iterator[Batch]:
        for batch in self._capture.batches():
            count = len(batch.signals)
            if self._rate:
                size = int(np.ceil(self._rate * _PIECE))
                yield from (batch[at : at + size] for at in range(0, count, size))
            elif count:
                yield batch
