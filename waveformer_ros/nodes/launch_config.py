"""The executables to start and their parameters, shared by the launch file and the runner.

It needs only the standard library, as `ros2 launch` runs outside the venv.
"""

import tempfile
import uuid
from pathlib import Path

NODES = ("bridge", "reconstruction", "selection")


def launch_config(source: str, method: str) -> tuple[tuple[str, ...], dict[str, object]]:
    """The executables, and the parameters that override the file. An empty argument leaves the file's value."""
    overrides: dict[str, object] = {name: value for name, value in (("input", source), ("method", method)) if value}
    if source != "emulated":
        return NODES, overrides
    port = Path(tempfile.gettempdir()) / f"waveformer_radar_{uuid.uuid4().hex[:8]}"
    rig = {"input": "live", "card_address": "127.0.0.2", "serial_port": str(port), "path_bias": 0.0}
    return (*NODES, "emulator"), overrides | rig
