"""The networks that infer what the radar did not see."""
