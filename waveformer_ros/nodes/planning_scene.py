"""Keeps MoveIt's planning scene in step with the cloud. Imported only where moveit_msgs is installed."""

from collections.abc import Iterable, Sequence

from geometry_msgs.msg import Pose
from moveit_msgs.msg import CollisionObject, PlanningSceneComponents
from moveit_msgs.srv import GetPlanningScene
from rclpy.task import Future
from shape_msgs.msg import Mesh, SolidPrimitive
from std_msgs.msg import Header
from std_srvs.srv import Empty

from waveformer_ros.msg import Panel
from waveformer_ros.nodes.base import BaseNode


class PlanningScene:
    """Publishes each collision object once. Repeating one would put it back after the gripper has attached it."""

    def __init__(self, node: BaseNode) -> None:
        self._prefix = f"{node.get_namespace()}/hidden_".lstrip("/")
        self._objects: list[CollisionObject] = []
        self._publisher = node.create_publisher(CollisionObject, "collision_object", 100)
        self._octomap = node.create_client(Empty, "clear_octomap")
        self._scene = node.create_client(GetPlanningScene, "get_planning_scene")
        self._connected = False
        node.every(0.5, self._watch)

    def show(self, frame: str, meshes: Sequence[Mesh], panels: Sequence[Panel]) -> None:
        header = Header(frame_id=frame)
        self._objects = [
            CollisionObject(header=header, id=f"{self._prefix}object_{number}", meshes=[mesh], mesh_poses=[Pose()])
            for number, mesh in enumerate(meshes)
        ]
        for panel in panels:
            box = SolidPrimitive(type=SolidPrimitive.BOX, dimensions=[panel.size.x, panel.size.y, panel.size.z])
            name = f"{self._prefix}box_{panel.name}"
            self._objects.append(
                CollisionObject(header=header, id=name, pose=panel.pose, primitives=[box], primitive_poses=[Pose()])
            )
        for entry in self._objects:
            self._publisher.publish(entry)

    def clear(self) -> None:
        self._remove(entry.id for entry in self._objects)
        self._objects = []

    def _remove(self, names: Iterable[str]) -> None:
        """Also clear the octomap, where the cloud may have left voxels."""
        for name in names:
            self._publisher.publish(CollisionObject(id=name, operation=CollisionObject.REMOVE))
        if self._octomap.service_is_ready():
            self._octomap.call_async(Empty.Request())

    def _watch(self) -> None:
        """Compare scenes each time move_group connects, because either it or this node may have been restarted."""
        connected = self._scene.service_is_ready() and self._publisher.get_subscription_count() > 0
        if connected and not self._connected:
            wanted = PlanningSceneComponents.WORLD_OBJECT_NAMES | PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
            request = GetPlanningScene.Request(components=PlanningSceneComponents(components=wanted))
            self._scene.call_async(request).add_done_callback(self._reconcile)
        self._connected = connected

    def _reconcile(self, answer: Future) -> None:
        scene = answer.result().scene
        ours = (f"{self._prefix}object_", f"{self._prefix}box_")
        present = {entry.id for entry in scene.world.collision_objects if entry.id.startswith(ours)}
        held = {entry.object.id for entry in scene.robot_state.attached_collision_objects}
        if stale := present - {entry.id for entry in self._objects}:
            self._remove(stale)
        for entry in self._objects:
            if entry.id not in held:
                self._publisher.publish(entry)
