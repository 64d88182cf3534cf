"""Stationary, exactly right chains with the troubles that people's files have."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pymc as pm
from scipy.signal import lfilter

Shape = tuple[int, int]  # chains, draws
Files = dict[str, np.ndarray]
Y = np.array([168.3, 1.2, -0.8, 0.03])
MEAN, SD = np.array([168.4, 0.6, -0.4, 0.015]), np.array([0.1, 0.7, 0.7, 0.01])
RARE, RARE_PLACE, CORRELATION = 0.02, 4.0, 0.8


@cache
def model(name: str) -> pm.Model:
    with pm.Model() as made:
        if name == "normal":  # its posterior is N(MEAN, SD)
            x = pm.Normal("x", 2 * MEAN - Y, SD * 2**0.5)
            pm.Normal("y", x, SD * 2**0.5, observed=Y)
        elif name == "two signs":
            covariances = [np.array([[1, r], [r, 1]]) for r in (CORRELATION, -CORRELATION)]
            parts = [pm.MvNormal.dist(np.zeros(2), each) for each in covariances]
            pm.Mixture("x", [1 - RARE, RARE], parts)
        else:
            pm.NormalMixture("x", [1 - RARE, RARE], mu=[0, RARE_PLACE], sigma=1)
    return made


def autoregressive(rng: np.random.Generator, shape: tuple[int, ...], lag_one: float) -> np.ndarray:
    noise = rng.normal(size=shape)
    noise[:, 1:] *= (1 - lag_one**2) ** 0.5
    return lfilter([1], [1, -lag_one], noise, axis=1)


def _normal(z: np.ndarray) -> Files:
    return {"x": MEAN + SD * z}


def well_mixed(rng: np.random.Generator, shape: Shape) -> Files:
    return _normal(autoregressive(rng, (*shape, len(SD)), rng.choice([0, 0.3])))


def slow(rng: np.random.Generator, shape: Shape) -> Files:
    return _normal(autoregressive(rng, (*shape, len(SD)), rng.choice([0.9, 0.97, 0.99])))


def slow_component(rng: np.random.Generator, shape: Shape) -> Files:
    """1 to 10% of the variance, with a memory of 100 to 1,000 draws; in one element or in all."""
    share, lag_one = rng.choice([0.01, 0.02, 0.05, 0.1]), rng.choice([0.99, 0.997, 0.999])
    shares = share * (np.arange(len(SD)) < rng.choice([1, len(SD)]))
    fast, part = rng.normal(size=(*shape, len(SD))), autoregressive(rng, (*shape, len(SD)), lag_one)
    return _normal((1 - shares) ** 0.5 * fast + shares**0.5 * part)


def _held(rng: np.random.Generator, fresh: np.ndarray, stay: np.ndarray) -> np.ndarray:
    """Each of the `fresh` states repeated for a geometric time whose mean is `stay`."""
    return np.repeat(fresh, rng.geometric(1 / stay), axis=0)


def _in_rare_state(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """It has 2% of the mass, and a chain stays in it for 20 to 500 draws."""
    stay, chains = rng.choice([20, 100, 500]), []
    for _ in range(shape[0]):
        inside = (np.arange(shape[1] // 10) + (rng.random() < RARE)) % 2 == 1
        chains.append(_held(rng, inside, np.where(inside, stay, stay / RARE - stay))[: shape[1]])
    return np.array(chains)


def _given_state(name: str, rng: np.random.Generator, rare: np.ndarray) -> Files:
    first, noise = rng.normal(size=(2, *rare.shape))
    if name == "mixture":
        return {"x": first + RARE_PLACE * rare}
    second = np.where(rare, -CORRELATION, CORRELATION) * first + (1 - CORRELATION**2) ** 0.5 * noise
    return {"x": np.stack([first, second], axis=-1)}


def sticky_state(rng: np.random.Generator, shape: Shape) -> Files:
    """The rare state lies 4 sds out."""
    return _given_state("mixture", rng, _in_rare_state(rng, shape))


def sticky_sign(rng: np.random.Generator, shape: Shape) -> Files:
    """The rare state has the other sign of a correlation, and shows in no marginal."""
    return _given_state("two signs", rng, _in_rare_state(rng, shape))


def sticky_tail(rng: np.random.Generator, shape: Shape) -> Files:
    """An independence sampler that seldom proposes the upper tail of x[0], and then stays."""
    stay, edge, chains = rng.choice([20, 100, 500]), rng.choice([1.7, 2.0, 2.5]), []
    for _ in range(shape[0]):
        z = rng.normal(size=(2 * shape[1], len(SD)))
        proposed = (z[:, 0] < edge) | (rng.random(len(z)) < 1 / stay)
        z = z[proposed | (np.arange(len(z)) == 0)]  # the first is from the posterior itself
        chains.append(_held(rng, z, np.where(z[:, 0] < edge, 1, stay))[: shape[1]])
    return _normal(np.array(chains))


def walkers(rng: np.random.Generator, shape: Shape) -> Files:
    """Of 8 to 100, written step by step, as emcee's flat chain has them."""
    count = rng.choice([8, 32, 100])
    steps = -(-shape[1] // count)
    z = autoregressive(rng, (shape[0], steps, count, len(SD)), rng.choice([0.8, 0.95]))
    return _normal(z.reshape(shape[0], -1, len(SD))[:, : shape[1]])


def _digits(count: int) -> Callable[[np.random.Generator, Shape], Files]:
    def rounded(rng: np.random.Generator, shape: Shape) -> Files:
        return {"x": np.char.mod(f"%.{count}g", well_mixed(rng, shape)["x"]).astype(float)}

    return rounded


def independent(name: str, rng: np.random.Generator, shape: Shape) -> Files:
    if name == "normal":
        return _normal(rng.normal(size=(*shape, len(SD))))
    return _given_state(name, rng, rng.random(shape) < RARE)


KINDS = {  # the model, and its chains
    "well-mixed": ("normal", well_mixed),
    "slow": ("normal", slow),
    "slow component": ("normal", slow_component),
    "sticky state": ("mixture", sticky_state),
    "sticky sign": ("two signs", sticky_sign),
    "sticky tail": ("normal", sticky_tail),
    "walkers": ("normal", walkers),
    "4 digits": ("normal", _digits(4)),
    "6 digits": ("normal", _digits(6)),
}
