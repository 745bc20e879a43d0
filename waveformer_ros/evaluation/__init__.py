"""Accuracy tables and benchmarks."""
