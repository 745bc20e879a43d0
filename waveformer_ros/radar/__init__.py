"""Captures, their readers, poses, and TI's devices."""
