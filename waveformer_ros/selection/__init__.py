"""The choice among completed candidates."""
