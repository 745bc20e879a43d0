cmake_minimum_required(VERSION 3.21)
project(waveformer_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_packages action_msgs builtin_interfaces geometry_msgs shape_msgs std_msgs)
foreach(package IN LISTS message_packages)
  find_package(${package} REQUIRED)
endforeach()
include(scripts/wheel_targets.cmake)

file(GLOB interfaces RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

# CMake refuses to export NumPy's include path where the venv lies inside the checkout.
get_target_property(paths ${PROJECT_NAME}__rosidl_generator_py INTERFACE_INCLUDE_DIRECTORIES)
if(paths)
  list(TRANSFORM paths REPLACE "^(/.*)" "$<BUILD_INTERFACE:\\1>")
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${paths}")
endif()

ament_get_python_install_dir(python_dir)
set(package_dir ${python_dir}/${PROJECT_NAME})
option(PYTHON_IN_CHECKOUT "Install only the generated Python, to extend an editable pip install" OFF)
if(PYTHON_IN_CHECKOUT)
  install(CODE "file(REMOVE \"${CMAKE_INSTALL_PREFIX}/${package_dir}/__init__.py\")")
else()
  # The package joins the generated one of the same name, which ament_python_install_package cannot do.
  # It is installed last, so that its __init__.py replaces the generated, empty one.
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${package_dir} PATTERN *.pyc EXCLUDE PATTERN *.msg EXCLUDE)
  install(FILES msg/Measurements.msg DESTINATION ${package_dir}/readers)
endif()

foreach(node bridge reconstruction selection emulator)
  configure_file(scripts/node.in nodes/${node} @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)  # --symlink-install links to this file as it is
  install(PROGRAMS ${PROJECT_BINARY_DIR}/nodes/${node} DESTINATION lib/${PROJECT_NAME})
endforeach()
install(DIRECTORY config examples launch resource DESTINATION share/${PROJECT_NAME} PATTERN *.pyc EXCLUDE)

find_package(launch_testing_ament_cmake QUIET)
if(BUILD_TESTING AND launch_testing_ament_cmake_FOUND)
  add_launch_test(test/outside_client.py TIMEOUT 300)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
