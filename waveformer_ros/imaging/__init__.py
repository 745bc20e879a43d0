"""From echoes to a focused complex image."""
