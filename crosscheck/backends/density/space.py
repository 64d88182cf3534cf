"""A density's variables as one vector, and the map from the whole real line to their bounds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from crosscheck.draws import Arrays, element_labels
from crosscheck.errors import InputError
from crosscheck.names import listing

LARGEST_INTEGER = 2.0**52  # that a float holds, with its neighbours


class Space:
    """Vectors lie along the last axis. A discrete element is the same on both scales.

    One bound is removed by a logarithm and two by a logit (Stan Reference Manual, "Constraint
    Transforms"). A continuous element lies strictly between its bounds; a discrete one may be on
    them.
    """

    def __init__(self, start: Arrays, bounds: Mapping[str, Any]) -> None:
        if unknown := [name for name in bounds if name not in start]:
            raise InputError(f"bounds names {listing(unknown)}, but start has {listing(start)}")
        self.shapes = {name: value.shape for name, value in start.items()}
        self.types = {name: value.dtype for name, value in start.items()}
        ends = np.cumsum([value.size for value in start.values()]).tolist()
        self.slices = {
            n: slice(end - start[n].size, end) for n, end in zip(start, ends, strict=True)
        }
        self.labels = [
            x for n, shape in self.shapes.items() for x in element_labels(n, shape, None)
        ]
        self.discrete = np.concatenate([[x.dtype.kind != "f"] * x.size for x in start.values()]) > 0
        limits = [_limits(name, value, bounds.get(name)) for name, value in start.items()]
        self.lower, self.upper = np.concatenate(limits, axis=1)
        self._above, self._below = self.lower - self.discrete, self.upper + self.discrete
        self.bounded = bool(np.isfinite([self.lower, self.upper]).any())

        has_lower, has_upper = np.isfinite([self.lower, self.upper]) & ~self.discrete
        self._logged = np.flatnonzero(has_lower ^ has_upper)
        self._edge = np.where(has_lower, self.lower, self.upper)[self._logged]
        self._inwards = np.where(has_lower, 1.0, -1.0)[self._logged]
        self._logit = np.flatnonzero(has_lower & has_upper)
        self._low, self._high = self.lower[self._logit], self.upper[self._logit]

    def join(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        """(point, element), from a batch of each variable."""
        columns = [
            np.reshape(batch[name], (len(batch[name]), math.prod(shape)))
            for name, shape in self.shapes.items()
        ]
        return np.concatenate(columns, axis=1, dtype=float)

    def split(self, points: np.ndarray) -> Arrays:
        """The inverse of `join`, with discrete variables as integers."""
        return {
            name: points[:, self.slices[name]]
            .reshape(len(points), *shape)
            .astype(float if self.types[name].kind == "f" else np.int64)
            for name, shape in self.shapes.items()
        }

    def within(self, natural: np.ndarray) -> np.ndarray:
        """For each element."""
        return (self._above < natural) & (natural < self._below)

    def constrain(self, unconstrained: np.ndarray) -> tuple[np.ndarray, Any]:
        """The natural values, and the log Jacobian of each vector up to a constant."""
        natural, log_jacobian = unconstrained.copy(), 0.0
        if self._logged.size:
            logs = unconstrained.take(self._logged, axis=-1)
            natural.T[self._logged] = (self._edge + self._inwards * np.exp(logs)).T
            log_jacobian = np.add.reduce(logs, axis=-1)
        if self._logit.size:
            logits = unconstrained.take(self._logit, axis=-1)
            share, rest = expit(logits), expit(-logits)
            natural.T[self._logit] = (self._low * rest + self._high * share).T
            log_jacobian = log_jacobian + np.add.reduce(np.log(share * rest), axis=-1)
        return natural, log_jacobian

    def unconstrain(self, natural: np.ndarray) -> np.ndarray:
        """NaN for a continuous element outside its bounds. A discrete one is rounded."""
        points = natural.copy()
        points[..., self._logged] = np.log(
            self._inwards * (natural[..., self._logged] - self._edge)
        )
        between = natural[..., self._logit]
        points[..., self._logit] = np.log(between - self._low) - np.log(self._high - between)
        nearest = np.nan_to_num(natural).round().clip(-2 * LARGEST_INTEGER, 2 * LARGEST_INTEGER)
        return np.where(self.discrete, nearest, points)

    def pull_back(self, unconstrained: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The gradient on the unconstrained scale, Jacobian included, from the natural one."""
        pulled = gradient.copy()
        if self._logged.size:
            slope = self._inwards * np.exp(unconstrained[..., self._logged])
            pulled[..., self._logged] = gradient[..., self._logged] * slope + 1
        if self._logit.size:
            logits = unconstrained[..., self._logit]
            share, rest = expit(logits), expit(-logits)
            slope = (self._high - self._low) * share * rest
            pulled[..., self._logit] = gradient[..., self._logit] * slope + rest - share
        return pulled


def _limits(name: str, start: np.ndarray, bounds: Any) -> np.ndarray:
    """(lower and upper, element)"""
    try:
        lower, upper = (None, None) if bounds is None else bounds
        ends = [
            np.broadcast_to(_or_else(end, absent), start.shape).ravel()
            for end, absent in ((lower, -np.inf), (upper, np.inf))
        ]
        limits = np.array(ends, dtype=float)
    except TypeError, ValueError:
        raise InputError(
            f"bounds[{name!r}] must be (lower, upper), each None, a number or an array of "
            f"shape {start.shape}"
        ) from None
    if start.dtype.kind != "f":
        widest = (0, 1) if start.dtype.kind == "b" else (-LARGEST_INTEGER, LARGEST_INTEGER)
        limits = np.clip([np.ceil(limits[0]), np.floor(limits[1])], *widest)
    if not (limits[0] <= limits[1]).all():
        raise InputError(f"bounds[{name!r}] must have its lower bound below its upper one")
    return limits


def _or_else(end: Any, absent: float) -> np.ndarray:
    """None may stand for the whole bound or for some of its elements."""
    ends = np.array(end, dtype=object)
    return np.reshape([absent if each is None else each for each in ends.flat], ends.shape)
