"""Scenes and their simulated echoes."""
