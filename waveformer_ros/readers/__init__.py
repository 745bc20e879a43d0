"""Readers for SAR captures on disk, and for the pose tables and parameter files that go with them."""
