# A lid, floor or wall, as a thin box.

string name
geometry_msgs/Pose pose     # the centre; z is the normal, towards the objects
geometry_msgs/Vector3 size
