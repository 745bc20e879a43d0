"""The bridge node, which reads a capture, a bag or a live radar and publishes radar/measurements."""

import math
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.task import Future
from std_srvs.srv import Trigger

from waveformer_ros.action import Scan
from waveformer_ros.capture import Batch, check_volume
from waveformer_ros.errors import InputError
from waveformer_ros.msg import Receipt, Status
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.base import ERROR, OK, WARN, BaseNode, run
from waveformer_ros.nodes.conversions import to_measurements
from waveformer_ros.nodes.live import LiveSetup
from waveformer_ros.nodes.replay import Player
from waveformer_ros.nodes.source import Source
from waveformer_ros.nodes.status import BRIDGE, CANCELLED, RECONSTRUCTION, StatusPublisher, state_after
from waveformer_ros.readers.messages import Encoder, Fields

WINDOW = 8  # the flow-control window: batches by which a replay may be ahead of the reconstruction node
READER_TIMEOUT = 60.0  # seconds for which an overdue receipt is awaited
MAX_DURATION = 24 * 3600.0
_TICK, _REPORT_PERIOD = 0.05, 0.25  # seconds
_FULL_SCALE = 2**15


@dataclass
class _Job:
    """The state of one scan, from its first message to its final status."""

    encoder: Encoder
    source: Source | None  # None if it could not be opened
    failure: str
    goal: Any  # None for the replay at start-up
    taken: int = -1  # the last batch that has a receipt
    ended: bool = False  # whether the end marker has been sent
    receipt_time: float = field(default_factory=time.monotonic)  # when one last came or became due
    reported: float = 0.0
    verdict: Future = field(default_factory=Future)


class BridgeNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("radar_bridge")
        kind = self.values["input"]
        self._radar = LiveSetup(self) if kind == "live" else Player(self)
        self._measurements = topics.MEASUREMENTS.publisher(self)
        self._job: _Job | None = None
        self._last_job: _Job | None = None
        self._has_reader = False
        # Each goal is announced on the status topic, so the old cloud goes even if the reconstruction node is down.
        self._announcement = StatusPublisher(self, BRIDGE)
        self._state_downstream = Status.IDLE
        self._level, self._counted = -math.inf, (time.monotonic(), 0)
        topics.RECEIPTS.subscribe(self, self._on_receipt)
        topics.STATUS.subscribe(self, self._on_status)
        self.create_service(Trigger, topics.FINISH_SERVICE, self._on_finish)
        self._action = ActionServer(
            self,
            Scan,
            topics.SCAN_ACTION,
            self._execute,
            goal_callback=lambda _: GoalResponse.ACCEPT,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )
        self.every(_TICK, self._tick)
        self.diagnose(self._diagnostics)
        if kind == "live":
            self.get_logger().info(f"waiting for a goal on {self.resolve_topic_name(topics.SCAN_ACTION)}")
        elif kind:
            self._begin(Scan.Goal(), None)
        else:
            self.get_logger().info("no input: measurements must come from elsewhere, such as `ros2 bag play`")

    async def _execute(self, goal: Any) -> Scan.Result:
        try:
            self._check(goal.request)
        except InputError as error:  # a rejected goal could not say why
            status = self._refuse(str(error))
        else:
            status = await self._begin(goal.request, goal).verdict
        if goal.is_cancel_requested:
            goal.canceled()
        elif status.state in (Status.DONE, Status.EMPTY):
            goal.succeed()
        else:
            goal.abort()
        return Scan.Result(status=status)

    def _check(self, request: Scan.Goal) -> None:
        if not self.values["input"]:
            raise InputError("the bridge has no input: start it with a capture or with input:=live")
        if self._job:
            raise InputError(f"scan {self._job.encoder.scan} is under way: wait for it, or cancel or clear it")
        if not 0 <= request.duration <= MAX_DURATION:
            raise InputError(f"the duration is {request.duration:g}: give seconds, from 0 to {MAX_DURATION:g}")
        if request.volume:
            check_volume(request.volume)

    def _refuse(self, reason: str) -> Status:
        """Even a refused goal means that the scene may have changed. A scan that is under way is left to finish."""
        self.get_logger().warning(f"refused a goal: {reason}")
        status = Status(scan=uuid.uuid4().hex[:12], state=Status.FAILED, reason=reason)
        if not self._job and self._state_downstream != Status.SCANNING:
            self._announcement.repeat(status)
        return status

    def _begin(self, request: Scan.Goal, goal: Any) -> _Job:
        encoder = Encoder(None)
        self._announcement.repeat(
            Status(scan=encoder.scan, state=Status.SCANNING, reason="waiting for the reconstruction node")
        )
        try:
            source = self._radar.source(request.duration)
            encoder.sweep = source.sweep
            encoder.volume = check_volume(request.volume) if request.volume else source.volume
            job = _Job(encoder, source, "", goal)
        except Exception as error:
            job = _Job(encoder, None, self.explain(error), goal)
        self._job = self._last_job = job
        self._counted = time.monotonic(), 0
        if job.failure:
            self.get_logger().error(job.failure)
        else:
            self.get_logger().info(f"scan {job.encoder.scan} starts once the reconstruction node answers")
        return job

    def _on_receipt(self, receipt: Receipt) -> None:
        self._has_reader = True
        if not (job := self._job):
            return
        if not receipt.scan and job.taken >= 0:
            self._abandon(job, "the reconstruction node was restarted during the scan: scan again")
        elif receipt.scan == job.encoder.scan:
            is_first, job.taken, job.receipt_time = job.taken < 0, receipt.number, time.monotonic()
            if is_first or (job.source and job.source.can_pause):  # a live radar is read on the tick
                self._pump(job, is_first)

    def _on_status(self, status: Status) -> None:
        if status.source == BRIDGE:
            return
        self._state_downstream = status.state
        if status.source == RECONSTRUCTION and status.state not in (Status.DONE, Status.EMPTY):
            self._announcement.retract()
        if (job := self._job) and status.scan == job.encoder.scan and status.state != Status.SCANNING:
            self._close(job, status)

    def _on_finish(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        job = self._job
        if job and job.source and job.taken >= 0 and not job.ended:
            job.source.stop()
            self._pump(job)
            response.success = True
        else:
            response.message = "no scan is being recorded"
        return response

    def _tick(self) -> None:
        if not (job := self._job):
            return
        now = time.monotonic()
        if job.goal and job.goal.is_cancel_requested:
            self._abandon(job, CANCELLED)
        elif now - job.receipt_time > READER_TIMEOUT and self._reader_is_overdue(job):
            self._abandon(job, f"the reconstruction node has not answered for {READER_TIMEOUT:g} s: see that it runs")
        elif job.taken >= 0:
            self._pump(job)
        if self._job and now - job.reported >= _REPORT_PERIOD:
            job.reported, encoder = now, job.encoder
            if job.taken < 0 and self._has_reader:
                self._send(job, encoder.opening())
            if job.goal:
                job.goal.publish_feedback(
                    Scan.Feedback(frames=encoder.frames, dropped=encoder.dropped, progress=encoder.progress)
                )

    def _reader_is_overdue(self, job: _Job) -> bool:
        if job.taken < 0:
            return job.goal is not None  # the replay at start-up waits for as long as it takes
        if job.taken < job.encoder.number - 1:
            return True
        return job.ended and not self.count_publishers(self.resolve_topic_name(topics.RECEIPTS.name))

    def _pump(self, job: _Job, is_first: bool = False) -> None:
        source, encoder = job.source, job.encoder
        if source is None:
            self._abandon(job, job.failure)
            return
        try:
            if is_first:
                source.start()
            while not job.ended and (encoder.number - job.taken <= WINDOW or not source.can_pause):
                batch = source.take()
                encoder.progress, encoder.dropped = source.progress, source.dropped
                if batch is None:
                    break
                self._measure(batch)
                for fields in encoder.encode(batch):
                    self._send(job, fields)
            if source.finished and not job.ended:
                self._send(job, encoder.end(source.notes))
        except Exception as error:
            self._abandon(job, self.explain(error))

    def _send(self, job: _Job, fields: Fields) -> None:
        if fields["number"] and job.taken == fields["number"] - 1:
            job.receipt_time = time.monotonic()
        job.ended = fields["last"]
        frame = job.source.fixed_frame if job.source else self.values["fixed_frame"]
        self._measurements.publish(to_measurements(self.header(frame), fields))

    def _abandon(self, job: _Job, reason: str) -> None:
        """End a scan early. The reason is sent in its end marker, and so reaches the status topic and any bag."""
        encoder, state = job.encoder, state_after(reason)
        if reason == CANCELLED:
            self.get_logger().info(reason)
        elif reason != job.failure:
            self.get_logger().error(reason)
        self._send(job, encoder.end(failure=reason))
        status = Status(scan=encoder.scan, state=state, reason=reason, frames=encoder.frames, dropped=encoder.dropped)
        if self._announcement.last.state:  # the reconstruction node has not taken the scan up
            self._announcement.repeat(status)
        self._close(job, status)

    def _close(self, job: _Job, status: Status) -> None:
        self._job = None
        if job.source:
            job.source.stop()
        job.verdict.set_result(status)

    def _measure(self, batch: Batch) -> None:
        power = np.mean(np.abs(batch.signals[-1]) ** 2)
        self._level = 10 * math.log10(power / _FULL_SCALE**2) if power else -math.inf

    def _diagnostics(self) -> tuple[bytes, str, dict[str, Any]]:
        if not (job := self._last_job):
            return OK, "no scan yet", {}
        now, frames, dropped = time.monotonic(), job.encoder.frames, job.encoder.dropped
        (then, before), self._counted = self._counted, (now, frames)
        values = {
            "frames": frames,
            "frames_per_second": round((frames - before) / (now - then)),
            "dropped_frames": dropped,
            "signal_dbfs": f"{self._level:.1f}",
            **(job.source.counts() if job.source else {}),
        }
        status = job.verdict.result() if job.verdict.done() else Status(state=Status.SCANNING)
        if status.state == Status.FAILED:
            return ERROR, status.reason, values
        return (
            (WARN, f"{status.state}, with {dropped:,} frames dropped", values)
            if dropped
            else (OK, status.state, values)
        )

    def destroy_node(self) -> None:
        if self._job and not self._job.ended and self._job.taken >= 0:
            self._abandon(self._job, "the bridge was shut down during the scan")
            self._measurements.wait_for_all_acked(Duration(seconds=1))
        self._action.destroy()
        super().destroy_node()


def main() -> int:
    return run(BridgeNode)
