"""Tells you whether a hand-written MCMC sampler is right."""
