"""Training the completion networks on simulated scenes."""
