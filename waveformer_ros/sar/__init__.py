"""Synthetic-aperture imaging: the range gate, the aperture, omega-k migration, grating lobes and backprojection."""
