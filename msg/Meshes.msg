# A watertight mesh of each current object, in the order of their numbers. Empty while there is no cloud.

std_msgs/Header header   # frame_id: the fixed frame
shape_msgs/Mesh[] meshes
