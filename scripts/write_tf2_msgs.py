"""Write a tf2_msgs package that holds only TFMessage, from the definition in rosbags. PyPI has no wheel of it."""

import sys
from pathlib import Path

from rosbags.typesys import Stores, get_typestore

PACKAGE = """<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>TFMessage alone</description>
  <maintainer email="maintainers@example.org">The waveformer_ros maintainers</maintainer>
  <license>BSD-3-Clause</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE = f"""cmake_minimum_required(VERSION 3.21)
project(tf2_msgs)
set(CMAKE_INSTALL_RPATH ${{CMAKE_INSTALL_PREFIX}}/lib)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
include("{Path(__file__).resolve().with_name("wheel_targets.cmake")}")
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
install(CODE "file(COPY_FILE \\"${{PROJECT_SOURCE_DIR}}/loader.py\\"
  \\"${{CMAKE_INSTALL_PREFIX}}/${{PYTHON_INSTALL_DIR}}/tf2_msgs/__init__.py\\")")
ament_package()
"""

# The libraries stay off LD_LIBRARY_PATH, where they would hide those of a whole tf2_msgs in a user's workspace.
LOADER = """import ctypes, pathlib
for library in pathlib.Path(__file__).parents[3].glob("libtf2_msgs__*_c.so"):
    ctypes.CDLL(str(library))
"""

folder = Path(sys.argv[1])
(folder / "msg").mkdir(parents=True, exist_ok=True)
definition, _ = get_typestore(Stores.ROS2_JAZZY).generate_msgdef("tf2_msgs/msg/TFMessage", ros_version=2)
(folder / "msg/TFMessage.msg").write_text(definition.partition("=" * 80)[0])
(folder / "package.xml").write_text(PACKAGE)
(folder / "CMakeLists.txt").write_text(CMAKE)
(folder / "loader.py").write_text(LOADER)
