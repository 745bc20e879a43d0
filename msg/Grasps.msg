# The grasps of the current objects, best first. Empty while there is no cloud.

std_msgs/Header header   # frame_id: the fixed frame
Grasp[] grasps
