"""Our own Markov kernel, which moves many points at once and leaves a target's posterior invariant.

Every move is a Metropolis-Hastings step on the target's density. What is fitted to draws, from
step sizes to the shape of a funnel, decides only how fast it mixes.
"""
