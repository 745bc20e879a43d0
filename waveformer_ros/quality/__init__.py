"""The checks that a scan and its result must pass."""
