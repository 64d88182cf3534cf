"""Random streams, named by what they are for and never by the worker that runs them."""

import hashlib

import numpy as np


def stream(seed: int, *path: object) -> np.random.Generator:
    """The generator for a root seed and a path such as (subject, check, role, replicate)."""
    digest = hashlib.blake2b("\0".join(map(str, (seed, *path))).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
