"""The paper's first phase: the normal field, its potential, and its isosurfaces."""
