# ROS wheels from PyPI export the Python include paths of the machine that built them. A real ROS is left as it is.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  get_target_property(paths ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(paths MATCHES "^/opt/python/")
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endif()
endforeach()
