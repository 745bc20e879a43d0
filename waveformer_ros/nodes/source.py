"""The interface through which the bridge reads a radar, whether it is live or replayed."""

from abc import ABC, abstractmethod

from waveformer_ros.capture import Batch, Sweep, Volume


class Source(ABC):
    """The frames of one scan. No method blocks, except that `start` may wait for a bounded time."""

    sweep: Sweep
    fixed_frame: str
    volume: Volume | None = None
    can_pause = False  # whether it can wait for the reconstruction node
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
        """Stop measuring. The frames that were already measured can still be taken."""

    def counts(self) -> dict[str, int]:
        """Named counters for /diagnostics."""
        return {}
