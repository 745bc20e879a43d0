"""Captures on disk, and the pose tables and parameter files that go with them."""
