"""What is in view: planar reflectors, containers and detections."""
