"""The radar's and the path's errors, estimated from the scan itself."""
