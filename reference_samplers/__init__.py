"""Exact MCMC samplers in NumPy and numba: `metropolis`, `normal`, `pumps`, `epil` and `rugby`."""
