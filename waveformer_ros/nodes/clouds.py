"""The layout and frame of hidden_object/cloud, which docs/ros.md explains."""

import numpy as np
from geometry_msgs.msg import TransformStamped
from numpy.lib.recfunctions import structured_to_unstructured
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from waveformer_ros.nodes.conversions import from_transform, packed, to_transform
from waveformer_ros.output.colours import error_rgb
from waveformer_ros.output.ply import ROW, cloud_table
from waveformer_ros.results import Reconstruction, View

POINT = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "rgb", "normal_x", "normal_y", "normal_z", "error")]
    + [("measured", "<u4"), ("object", "<u4")]
)
_DATATYPES = {"f": PointField.FLOAT32, "u": PointField.UINT32}


def optical_frame(namespace: str) -> str:
    """The name of the cloud's frame. It includes the nodes' namespace, because TF has no namespaces of its own."""
    return f"{namespace}/hidden_object_optical_frame".lstrip("/")


def optical_transform(header: Header, frame: str, view: View) -> TransformStamped:
    """The pose of the cloud's frame, which is at the centre of the synthetic aperture with z towards the scene."""
    return to_transform(header, frame, view.origin, Rotation.from_matrix(view.rotation * (1, -1, -1)).as_quat())


def to_cloud(reconstruction: Reconstruction, optical: TransformStamped) -> PointCloud2:
    table = cloud_table(reconstruction)
    origin, rotation = _placement(optical)
    points, normals = (_columns(table, "x y z") - origin) @ rotation, _columns(table, "nx ny nz") @ rotation
    if not np.isfinite([points, normals]).all():
        raise ValueError("a completed shape is not finite")
    rgb = (error_rgb(table["error"]) @ np.array([1 << 16, 1 << 8, 1])).astype(np.uint32).view(np.float32)
    rows = np.rec.fromarrays([*points.T, rgb, *normals.T, table["error"], table["measured"], table["object"]], POINT)
    return _pack(Header(stamp=optical.header.stamp, frame_id=optical.child_frame_id), rows)


def from_cloud(cloud: PointCloud2, optical: TransformStamped) -> np.ndarray:
    """Convert a cloud to the rows of a PLY file, in the fixed frame."""
    rows = np.frombuffer(cloud.data, POINT)
    origin, rotation = _placement(optical)
    points = _columns(rows, "x y z") @ rotation.T + origin
    normals = _columns(rows, "normal_x normal_y normal_z") @ rotation.T
    return np.rec.fromarrays([*points.T, *normals.T, rows["error"], rows["measured"], rows["object"]], ROW)


def to_preview(header: Header, points: np.ndarray) -> PointCloud2:
    return _pack(header, np.rec.fromarrays(list(points.T), [(name, "<f4") for name in "xyz"]))


def _columns(rows: np.ndarray, names: str) -> np.ndarray:
    return structured_to_unstructured(rows[names.split()])


def _placement(optical: TransformStamped) -> tuple[np.ndarray, np.ndarray]:
    row = from_transform(optical)
    return np.array(row[1:4]), Rotation.from_quat(row[4:]).as_matrix()


def _pack(header: Header, rows: np.ndarray) -> PointCloud2:
    fields = [
        PointField(name=name, offset=offset, datatype=_DATATYPES[kind.kind], count=1)
        for name, (kind, offset, *_) in (rows.dtype.fields or {}).items()
    ]
    return PointCloud2(
        header=header,
        height=1,
        width=len(rows),
        fields=fields,
        point_step=rows.itemsize,
        row_step=rows.nbytes,
        data=packed(np.frombuffer(rows.tobytes(), np.uint8)),
        is_dense=True,
    )
