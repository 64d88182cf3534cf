"""Moves of all the continuous elements at once, given the discrete ones."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from crosscheck.moves.geometry import Geometry
from crosscheck.moves.surface import Points, Surface

GRADIENT_COST = 2.5  # densities
PATH_LENGTH, MOST_LEAPFROGS = 1.7, 24  # a quarter turn of a standard normal, or a little more
SHORT_STEPS = 0.15  # their share; they go down two decades, for where the geometry fits badly
TRIED_STEPS = np.geomspace(0.004, 2, 28)
TAIL_DOF = 6


@dataclass(frozen=True)
class ContinuousMove(ABC):
    """Its step sizes are drawn independently of the state, so any of them keeps the posterior."""

    geometry: Geometry
    step: float = 1.0
    reach_power: ClassVar[int]  # how progress for a given cost grows with the step

    @property
    def cost(self) -> float:
        """In evaluations of the density."""
        return 1

    def __call__(self, surface: Surface, points: Points, rng: np.random.Generator) -> Points:
        short = 10 ** (-2 * rng.random(len(points))) * (rng.random(len(points)) < SHORT_STEPS)
        steps = self.step * np.where(short > 0, short, rng.uniform(0.7, 1.2, len(points)))
        return points.accepting(*self.propose(surface, points, steps, rng), rng)

    def tuned(self, surface: Surface, points: Points, rng: np.random.Generator) -> Self:
        """With the step that goes farthest, of several that are each tried on some points."""
        tried = np.arange(len(points)) % len(TRIED_STEPS)
        new, log_ratio = self.propose(surface, points, TRIED_STEPS[tried], rng)
        chance = np.nan_to_num(np.exp(np.minimum(new.density - points.density + log_ratio, 0)))
        near = np.exp(-((np.arange(len(TRIED_STEPS))[:, None] - tried) ** 2) / 1.5)
        # Squared, since a step that is often refused in the bulk never works in a tail.
        progress = (near @ chance / near.sum(axis=1)) ** 2 * TRIED_STEPS**self.reach_power
        return dataclasses.replace(self, step=float(TRIED_STEPS[progress.argmax()]))

    @abstractmethod
    def propose(
        self, surface: Surface, points: Points, steps: np.ndarray, rng: np.random.Generator
    ) -> tuple[Points, np.ndarray]:
        """The new points, and the part of the log acceptance ratio that is not the target's."""


@dataclass(frozen=True)
class Hamiltonian(ContinuousMove):
    """Neal (2011). A path that diverges, or ends beyond a wall, is merely refused."""

    step: float = 0.4
    reach_power = 1

    @property
    def leapfrogs(self) -> int:
        return min(math.ceil(PATH_LENGTH / self.step), MOST_LEAPFROGS)

    @property
    def cost(self) -> float:
        return 1 + GRADIENT_COST * (self.leapfrogs + 1)

    def propose(
        self, surface: Surface, points: Points, steps: np.ndarray, rng: np.random.Generator
    ) -> tuple[Points, np.ndarray]:
        u, before = self.geometry.whiten(points)
        momentum = rng.standard_normal(u.shape)
        energy = (momentum**2).sum(axis=0) / 2
        for leap in range(self.leapfrogs + 1):
            x, after, pull = self.geometry.colour(u, points.discrete)
            at_end = leap in (0, self.leapfrogs)
            momentum += steps / (1 + at_end) * pull(surface.gradient(x, points.discrete))
            u = u + steps * momentum
        log_ratio = after - before + energy - (momentum**2).sum(axis=0) / 2
        return surface.at(x, points.discrete), log_ratio


@dataclass(frozen=True)
class Autoregressive(ContinuousMove):
    """Reversible for a Student's t, and needs no gradient (Grumitt, Karamanis & Seljak 2024).

    A step of 1 or more proposes independently of the state, and a small one is a random walk.
    """

    reach_power = 2

    def tuned(self, surface: Surface, points: Points, rng: np.random.Generator) -> Self:
        tuned = super().tuned(surface, points, rng)
        return dataclasses.replace(tuned, step=min(tuned.step, 1.2))

    def propose(
        self, surface: Surface, points: Points, steps: np.ndarray, rng: np.random.Generator
    ) -> tuple[Points, np.ndarray]:
        u, before = self.geometry.whiten(points)
        dof = TAIL_DOF + len(u)  # a fixed number would vary the radius far more than a posterior
        shape, steps = (dof + len(u)) / 2, np.minimum(steps, 1)
        radius = dof + (u**2).sum(axis=0)
        width = np.sqrt(radius / 2 / rng.standard_gamma(shape, len(points)))
        u = np.sqrt(1 - steps**2) * u + steps * width * rng.standard_normal(u.shape)
        x, after, _ = self.geometry.colour(u, points.discrete)
        log_ratio = after - before + shape * np.log((dof + (u**2).sum(axis=0)) / radius)
        return surface.at(x, points.discrete), log_ratio


@dataclass(frozen=True)
class Walk(ContinuousMove):
    """A random walk along one axis, which copes with walls and with tails of any weight."""

    reach_power = 2

    def propose(
        self, surface: Surface, points: Points, steps: np.ndarray, rng: np.random.Generator
    ) -> tuple[Points, np.ndarray]:
        u, before = self.geometry.whiten(points)
        axes = rng.integers(len(u), size=len(points))
        u[axes, np.arange(len(points))] += steps * rng.standard_t(2, len(points))
        x, after, _ = self.geometry.colour(u, points.discrete)
        return surface.at(x, points.discrete), np.zeros(len(points)) + after - before
