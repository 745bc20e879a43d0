# Feeds the hidden objects to MoveIt's octomap: MoveItConfigsBuilder(...).sensors_3d(file_path=this file).
# Also set the parameter planning_scene to octomap, because collision meshes would mask the cloud.
# MoveIt needs every key of the sensor, each with the type that it has here. See docs/moveit.md.
octomap_resolution: 0.005
sensors:
  - hidden_object
hidden_object:
  sensor_plugin: occupancy_map_monitor/PointCloudOctomapUpdater
  point_cloud_topic: /hidden_object/cloud
  max_range: 2.0
  padding_offset: 0.01
  padding_scale: 1.0
  point_subsample: 1
  max_update_rate: 2.0
  filtered_cloud_topic: /hidden_object/filtered_cloud
