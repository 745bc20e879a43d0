"""The files that a reconstruction is saved as."""
