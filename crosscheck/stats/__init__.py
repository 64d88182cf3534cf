"""Arrays in, numbers out: no PyMC, files or plotting."""
