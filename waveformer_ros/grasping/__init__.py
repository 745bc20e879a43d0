"""Parallel-jaw grasps on a reconstruction."""
