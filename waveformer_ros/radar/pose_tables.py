"""The pose reader, for programs that follow the waypoints of `waveformer plan`."""

from waveformer_ros.readers.pose_tables import read_poses

__all__ = ["read_poses"]
