"""What the bridge needs of a radar, live or replayed."""

from abc import ABC, abstractmethod

from waveformer_ros.capture import Batch, Sweep, Volume


class Source(ABC):
    """One scan. No method waits for the radar, except that `start` may for a bounded time."""

    sweep: Sweep
    fixed_frame: str
    volume: Volume | None = None
    can_pause = False  # and so waits for the reader
    finished = False  # there is nothing more to take
    progress = 0.0
    dropped = 0  # frames
    notes: tuple[str, ...] = ()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def take(self) -> Batch | None:
        """The next frames, if any are ready."""

    @abstractmethod
    def stop(self) -> None:
        """Measure no more. What has been measured can still be taken."""

    def counts(self) -> dict[str, int]:
        """For /diagnostics."""
        return {}
