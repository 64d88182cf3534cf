"""Right kernels that a naive test of detailed balance would blame."""

import math

import numpy as np
from balance import kernels, targets
from balance.kernels import (
    accepts,
    case,
    drawn,
    effects,
    from_marginal,
    given,
    hierarchical,
    hmc,
    log_student,
    metropolis,
    on_student,
    scale_walk,
    scan,
)
from balance.targets import WEIGHTS
from scipy import special


def delayed_rejection(state, data, rng):
    """Tierney & Mira (1999)."""
    x = state["x"]
    first = x + 4 * rng.normal()
    chance = min(1.0, math.exp(log_student(first) - log_student(x)))
    if rng.random() < chance:
        return {"x": first}
    second = x + rng.normal()
    back = min(1.0, math.exp(log_student(first) - log_student(second)))
    ratio = log_student(second) - log_student(x) + ((first - x) ** 2 - (first - second) ** 2) / 32
    return {"x": second} if rng.random() * (1 - chance) < math.exp(ratio) * (1 - back) else {}


def delayed_acceptance(state, data, rng):
    """Christen & Fox (2005)."""
    x, new = state["x"], state["x"] + 2 * rng.normal()
    rough = (x**2 - new**2) / 4
    passes = accepts(rng, rough) and accepts(rng, log_student(new) - log_student(x) - rough)
    return {"x": new if passes else x}


def multiple_try(state, data, rng):
    """Liu, Liang & Wong (2000)."""
    tries = state["x"] + 2 * rng.standard_normal(3)
    weights = np.exp([log_student(each) for each in tries])
    new = rng.choice(tries, p=weights / weights.sum())
    others = np.exp([log_student(x) for x in [*new + 2 * rng.standard_normal(2), state["x"]]])
    return {"x": new} if rng.random() < weights.sum() / others.sum() else {}


def noisy_ratio(sd):
    """The penalty method of Ceperley & Dewing (1999)."""
    return on_student(lambda x, rng: (x + 2 * rng.normal(), rng.normal(-(sd**2) / 2, sd)))


def pseudo_marginal():
    def estimate(x, rng):
        return log_student(x) + rng.normal(-0.005, 0.1)

    def step(state, data, rng):
        height = estimate(new := state["x"] + 2 * rng.normal(), rng)
        return {"x": new, "height": height} if accepts(rng, height - state["height"]) else {}

    return case(targets.student(), step, init=lambda p, d, rng: {"height": estimate(p["x"], rng)})


def slice_step(x, rng):
    height = log_student(x) - rng.exponential()
    low = x - 8 * rng.random()
    high = low + 8
    while log_student(new := rng.uniform(low, high)) < height:
        low, high = (new, high) if new < x else (low, new)
    return new


def stepping_out(x, rng):
    """Neal (2003), whose interval would grow for ever under an extreme height."""
    height, low = log_student(x) + math.log(rng.random()), x - rng.random()
    high = low + 1
    while log_student(low) > height:
        low -= 1
    while log_student(high) > height:
        high += 1
    while log_student(new := rng.uniform(low, high)) < height:
        low, high = (new, high) if new < x else (low, new)
    return new


def by_rejection(x, rng):
    """Gamma(3, 2) under a wider Gamma(2.9, 1.9), which it seldom refuses."""
    while True:
        new = rng.gamma(2.9, 1 / 1.9)
        if accepts(rng, 0.1 * (math.log(new) - new + 1)):
            return new


def rotation(angle, memory=0.7):
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return lambda x, rng: memory * turn @ x + math.sqrt(1 - memory**2) * rng.standard_normal(2)


def warped_rotation(x, rng):
    """Keeps two Student variables, through their normal scores."""
    scores = special.ndtri(special.stdtr(5, x))
    return special.stdtrit(5, special.ndtr(rotation(0.01)(scores, rng)))


def vortex(strength):
    """Each state passes the same extra flow to the next (Bierkens 2016)."""

    def step(state, data, rng):
        k, turn = state["k"], rng.choice([-1, 1])
        new = (k + turn) % 5
        flow = 0.9 * min(WEIGHTS[k], WEIGHTS[new]) + strength * (turn > 0)
        return {"k": new} if rng.random() < flow / WEIGHTS[k] else {}

    return case(targets.categories(), step)


def shifted_quantile(k, rng):
    """Moves round the distribution function (Suwa & Todo 2010)."""
    sums = np.cumsum(WEIGHTS)
    return int(np.searchsorted(sums, (sums[k] - WEIGHTS[k] * rng.random() + 0.4) % 1))


def lifted():
    def step(state, data, rng):
        new = state["x"] + state["way"] * abs(rng.normal())
        moved = accepts(rng, log_student(new) - log_student(state["x"]))
        return {"x": new} if moved else {"way": -state["way"]}

    return case(targets.student(), step, init=lambda p, d, rng: {"way": rng.choice([-1, 1])})


def hit_and_run(x, rng):
    direction = rng.standard_normal(3)
    return x + rng.normal(0, 2) * direction / np.linalg.norm(direction)


def on_a_sphere(x, rng):
    direction = rng.standard_normal(3)
    return x + direction / np.linalg.norm(direction)


def reflected_integer(k, rng):
    new = abs(k + rng.choice([-2, -1, 1, 2]))
    return new, math.log(2) * (int(new == 0) - int(k == 0))


def single_precision(state, data, rng):
    x = np.asarray(state["x"], np.float32)
    new = x + rng.standard_normal(3, dtype=np.float32)
    ratio = 3 * (np.log1p(x * x / 5) - np.log1p(new * new / 5)).sum()
    return {"x": new if np.log(rng.random(dtype=np.float32)) < ratio else x}


def rough_walk(constant):
    """With the rounding of a large log likelihood."""
    step = metropolis(
        lambda x: float(np.float32(log_student(x) - constant)), lambda x, r: x + r.normal()
    )
    return case(targets.student(), step)


def borrowed_noise():
    """The second variable is independent of the first, lends it noise, and is drawn again."""

    def first(state, data, rng):
        return {"x": np.array([0.6 * state["x"][1] + 0.8 * rng.normal(), state["x"][1]])}

    def second(state, data, rng):
        return {"x": np.array([state["x"][0], rng.normal()])}

    return case(targets.normal(2), {"first": first, "second": second})


def ill_conditioned(condition):
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4)))[0]
    covariance = axes * np.geomspace(1, 1 / condition, 4) @ axes.T
    return (covariance + covariance.T) / 2


def by_precision(covariance, rng):
    lower = np.linalg.cholesky(np.linalg.inv(covariance))
    return np.linalg.solve(lower.T, rng.standard_normal(len(covariance)))


def thin_walk():
    covariance = ill_conditioned(1e10)
    precision, root = np.linalg.inv(covariance), np.linalg.cholesky(covariance)
    step = metropolis(lambda x: -x @ precision @ x / 2, lambda x, r: x + root @ r.normal(size=4))
    return case(targets.gaussian(covariance), step)


def far_walk():
    step = metropolis(lambda x: -((x - 1e9) ** 2) / 2, lambda x, rng: x + 2 * rng.normal())
    return case(targets.normal(mean=1e9), step)


def reparameterised():
    """The middle block sees theta / s under the name theta."""

    def log_p(s, state, data):
        return -s - ((data["y"] - s * state["theta"]) ** 2).sum() / 2

    return hierarchical(
        theta=effects,
        there=lambda state, data, rng: {"theta": state["theta"] / state["s"]},
        s=scale_walk(log_p),
        back=lambda state, data, rng: {"theta": state["theta"] * state["s"]},
    )


def surrogate(state, data, rng):
    """Steps on a rough density, corrected together at the end (Liu 2001)."""
    inner, moved = metropolis(lambda x: -(x**2) / 4, lambda x, r: x + r.normal()), dict(state)
    for _ in range(3):
        moved |= inner(moved, data, rng)
    x, new = state["x"], moved["x"]
    return moved if accepts(rng, log_student(new) - log_student(x) + (new**2 - x**2) / 4) else {}


def either_move(state, data, rng):
    if rng.random() < 0.3:
        return metropolis(log_student, kernels.independent)(state, data, rng)
    return metropolis(log_student, lambda x, r: x + r.normal())(state, data, rng)


def informed_scan(state, data, rng):
    """Picks the larger element more often, and corrects for that."""
    x = state["x"]
    weights = 1 + x**2
    i = rng.choice(2, p=weights / weights.sum())
    new = x + np.eye(2)[i] * rng.normal()
    back = 1 + new**2
    term = math.log(back[i] / back.sum() * weights.sum() / weights[i])
    return {"x": new} if accepts(rng, log_student(new) - log_student(x) + term) else {}


def slightly_dragged(state, data, rng):
    """Judges a move of both variables, but keeps only that of a, since b is drawn next."""
    a, b, change = state["a"], state["b"], rng.normal()
    old, new = (x**2 - 1.6 * x * y + y**2 for x, y in [(a, b), (a + change, b + change / 1000)])
    return {"a": a + change} if accepts(rng, (old - new) / 0.72) else {}


def collapsed_latent():
    """The latent is drawn with x integrated out, as by Holmes & Held (2006)."""
    kernel = kernels.latent_scale()
    kernel["step"]["w"] = lambda state, data, rng: {"w": rng.gamma(2.5, 0.4, np.shape(state["x"]))}
    return kernel


def threshold_drawn_ahead():
    def step(state, data, rng):
        new = state["x"] + rng.normal()
        return {"x": new} if state["u"] < log_student(new) - log_student(state["x"]) else {}

    return case(targets.student(), {"u": lambda s, d, rng: {"u": -rng.exponential()}, "x": step})


def normalised_gammas(x, rng):
    first, second = rng.gamma([3, 5])
    return first / (first + second)


AWKWARD = {
    "reflected": lambda: kernels.on_gamma(lambda x, rng: abs(x + 2 * rng.normal())),
    "wrapped": lambda: case(
        targets.circle(1.0),
        metropolis(lambda x: math.cos(2 * math.pi * x), lambda x, r: (x + 0.6 * r.normal()) % 1),
    ),
    "reflected integer": lambda: kernels.on_counts(reflected_integer),
    "folded draw": lambda: drawn(
        targets.gamma(), lambda x, r: special.gammaincinv(3, (2 * r.random() + 0.3) % 1) / 2
    ),
    "signed step": lambda: on_student(lambda x, r: x + r.choice([-1, 1]) * r.exponential()),
    "random step size": lambda: on_student(
        lambda x, r: x + math.exp(r.normal(-0.5)) * r.standard_normal(3), 3
    ),
    "jittered hmc": lambda: hmc(
        2, steps=lambda r: int(r.uniform(2, 5)), length=lambda r: r.uniform(0.1, 0.4)
    ),
    "long hmc": lambda: hmc(1, steps=lambda rng: 12, length=lambda rng: 0.7),
    "hit and run": lambda: on_student(hit_and_run, 3),
    "step on a sphere": lambda: on_student(on_a_sphere, 3),
    "sum of steps": lambda: on_student(lambda x, rng: x + rng.random() - rng.random()),
    "normalised gammas": lambda: drawn(targets.beta(), normalised_gammas),
    "t by a ratio": lambda: drawn(
        targets.student(), lambda x, r: r.normal() / math.sqrt(r.chisquare(5) / 5)
    ),
    "sum of normals": lambda: drawn(
        targets.normal(), lambda x, r: r.normal(0, [0.01, 0.9999**0.5]).sum()
    ),
    "gumbel max": lambda: drawn(
        targets.categories(), lambda k, r: np.argmax(np.log(WEIGHTS) + r.gumbel(size=5)), "k"
    ),
    "noisy ratio": lambda: noisy_ratio(1.0),
    "slightly noisy ratio": lambda: noisy_ratio(0.01),
    "multiple try": lambda: case(targets.student(), multiple_try),
    "pseudo-marginal": pseudo_marginal,
    "delayed rejection": lambda: case(targets.student(), delayed_rejection),
    "delayed acceptance": lambda: case(targets.student(), delayed_acceptance),
    "surrogate steps": lambda: case(targets.student(), surrogate),
    "slice": lambda: drawn(targets.student(), slice_step),
    "stepping out": lambda: drawn(targets.student(), stepping_out),
    "rejection": lambda: drawn(targets.gamma(), by_rejection),
    "rotation": lambda: drawn(targets.normal(2), rotation(0.6)),
    "slight rotation": lambda: drawn(targets.student(2), warped_rotation),
    "drift on a circle": lambda: drawn(
        targets.circle(), lambda x, r: (x + r.normal(0.02, 0.03)) % 1
    ),
    "slight drift": lambda: drawn(targets.circle(), lambda x, r: (x + r.normal(1e-4, 0.03)) % 1),
    "vortex": lambda: vortex(0.004),
    "shifted quantile": lambda: drawn(targets.categories(), shifted_quantile, "k"),
    "lifted": lifted,
    "overrelaxed scan": lambda: scan(
        3, lambda old, mean, sd, rng: mean - 0.8 * (old - mean) + 0.6 * sd * rng.normal()
    ),
    "random scan": lambda: scan(3, kernels.gibbs, lambda size, rng: [rng.integers(size)]),
    "shuffled scan": lambda: scan(3, kernels.single_site, lambda size, rng: rng.permutation(size)),
    "scan and back": lambda: scan(2, kernels.gibbs, lambda size, rng: [0, 1, 0]),
    "informed scan": lambda: case(targets.student(2), informed_scan),
    "either move": lambda: case(targets.student(), either_move),
    "effects left unscaled": lambda: hierarchical(s=scale_walk(kernels.non_centred), theta=effects),
    "partner left behind": lambda: case(
        targets.pair(), {"a": slightly_dragged, "b": given("b", "a")}
    ),
    "collapsed, with a step between": lambda: case(
        targets.pair(),
        {"a": from_marginal, "flip": lambda s, d, r: {"a": -s["a"]}, "b": given("b", "a")},
    ),
    "collapsed latent": collapsed_latent,
    "threshold drawn ahead": threshold_drawn_ahead,
    "overwritten": lambda: case(
        targets.pair(), {"b": given("b", "a"), "guess": from_marginal, "a": given("a", "b")}
    ),
    "integrated out": lambda: case(targets.pair(), from_marginal),
    "reparameterised": reparameterised,
    "float32 walk": lambda: case(targets.student(3), single_precision),
    "float32 draw": lambda: drawn(
        targets.normal(3, 100.1, 0.3),
        lambda x, r: np.float32(100.1) + np.float32(0.3) * r.standard_normal(3, dtype=np.float32),
    ),
    "float32 ratio": lambda: rough_walk(3e3),
    "coarse float32 ratio": lambda: rough_walk(3e5),
    "borrowed noise": borrowed_noise,
    "ill-conditioned draw": lambda: kernels.vector(by_precision, ill_conditioned(1e12)),
    "ill-conditioned walk": thin_walk,
    "draw near 1e9": lambda: drawn(targets.normal(2, 1e9), lambda x, r: r.normal(1e9, 1, 2)),
    "walk near 1e9": far_walk,
    "draw near 1e-9": lambda: drawn(targets.normal(2, 0, 1e-9), lambda x, r: r.normal(0, 1e-9, 2)),
    "global generator": lambda: drawn(targets.normal(), lambda x, rng: np.random.normal()),
    "own generator": lambda: drawn(
        targets.normal(), lambda x, rng: np.random.default_rng(rng.integers(2**20)).normal()
    ),
}
