"""What the checks need from a PyMC model and from a user's sampler."""
