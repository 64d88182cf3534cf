"""Kernels, as the arguments of `check_kernel`. A factory is right with its defaults."""

import math

import numpy as np
from balance import targets
from balance.targets import RHO, WEIGHTS
from scipy import special, stats

SPREAD = math.sqrt(1 - RHO**2)
COVARIANCE = np.array([[1.0, 0.6, 0.2], [0.6, 2.0, -0.5], [0.2, -0.5, 0.7]])


def log_student(x):
    return -3 * np.log1p(np.square(x) / 5).sum()


def log_gamma(x):
    return 2 * math.log(x) - 2 * x if x > 0 else -math.inf


def accepts(rng, log_ratio):
    return np.log(rng.random()) < log_ratio


def metropolis(log_p, propose, power=1.0, name="x"):
    """`propose(x, rng)` gives the proposal, or that and its Hastings term."""

    def step(state, data, rng):
        old, offer = state[name], propose(state[name], rng)
        new, term = offer if isinstance(offer, tuple) else (offer, 0.0)
        return {name: new if accepts(rng, power * (log_p(new) - log_p(old) + term)) else old}

    return step


def case(model, step, **options):
    return {"model": model, "step": step, **options}


def on_student(propose, size=(), power=1.0):
    return case(targets.student(size), metropolis(log_student, propose, power))


def on_gamma(propose):
    return case(targets.gamma(), metropolis(log_gamma, propose))


def drawn(model, draw, name="x"):
    return case(model, lambda state, data, rng: {name: draw(state[name], rng)})


def walk(size=(), power=1.0):
    return on_student(lambda x, r: x + 1.5 / np.size(x) ** 0.5 * r.normal(size=size), size, power)


def log_walk(jacobians=1.0):
    def propose(x, rng):
        change = rng.normal(0, 0.8)
        return x * math.exp(change), jacobians * change

    return on_gamma(propose)


def scaled_walk(hastings=1.0):
    def propose(x, rng):
        there = 1 + 0.3 * abs(x)
        new = rng.normal(x, there)
        back = 1 + 0.3 * abs(new)
        term = math.log(there / back) + (new - x) ** 2 * (there**-2 - back**-2) / 2
        return new, hastings * term

    return on_student(propose)


def slope(x):
    return -6 * x / (5 + x**2)


def mala(size=3, hastings=1.0):
    def propose(x, rng):
        noise, e = rng.standard_normal(size), size ** (-1 / 6)
        new = x + e**2 / 2 * slope(x) + e * noise
        back = (x - new - e**2 / 2 * slope(new)) / e
        return new, hastings * (noise @ noise - back @ back) / 2

    return on_student(propose, size)


def hmc(size=3, last=0.5, steps=lambda rng: 4, length=lambda rng: 0.25):
    def propose(x, rng):
        count, e, start = steps(rng), length(rng), rng.standard_normal(size)
        p = start + e / 2 * slope(x)
        for leap in range(count):
            x = x + e * p
            p = p + (e if leap < count - 1 else last * e) * slope(x)
        return x, (start @ start - p @ p) / 2

    return on_student(propose, size)


def elementwise(size, power=1.0):
    def step(state, data, rng):
        x = state["x"]
        new = x + 2 * rng.standard_normal(size)
        log_ratio = 3 * power * np.log((5 + x**2) / (5 + new**2))
        return {"x": np.where(np.log(rng.random(size)) < log_ratio, new, x)}

    return case(targets.student(size), step)


def neighbours(x, i):
    """The mean and the sd of an element of the autoregression, given the others."""
    last = i == len(x) - 1
    precision = 1.0 if last else 1.25
    return 0.5 * ((x[i - 1] if i else 0) + (0 if last else x[i + 1])) / precision, precision**-0.5


def scan(size, update, order=lambda size, rng: range(size)):
    def step(state, data, rng):
        x = state["x"]
        for i in order(size, rng):
            x[i] = update(x[i], *neighbours(x, i), rng)
        return state

    return case(targets.autoregression(size), step)


def gibbs(old, mean, sd, rng):
    return rng.normal(mean, sd)


def single_site(old, mean, sd, rng):
    new = old + rng.uniform(-2, 2)
    return new if accepts(rng, ((old - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2)) else old


def short_circuit(old, mean, sd, rng):
    new = old + rng.normal()
    gain = ((old - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2)
    return new if gain > 0 or rng.random() < math.exp(gain) else old


def conjugate(mean=1.0, sd=1.0, shape=1.0, rate=1.0):
    """The arguments multiply the parameters of the two conditionals."""

    def mu(state, data, rng):
        precision = 0.25 + len(data["y"]) * state["tau"]
        centre = state["tau"] * data["y"].sum() / precision
        return {"mu": rng.normal(mean * centre, sd / math.sqrt(precision))}

    def tau(state, data, rng):
        squares = ((data["y"] - state["mu"]) ** 2).sum()
        return {"tau": rng.gamma(shape * 4.5, 1 / (rate * (1 + squares / 2)))}

    return case(targets.mean_and_precision(), {"mu": mu, "tau": tau})


def as_one_function(kernel):
    def sweep(state, data, rng):
        for block in kernel["step"].values():
            state = state | block(state, data, rng)
        return state

    return kernel | {"step": sweep}


def effects(state, data, rng):
    share = 1 / (1 + state["s"] ** -2)
    return {"theta": rng.normal(share * data["y"], math.sqrt(share))}


def scale_walk(log_p, jacobians=1.0):
    def step(state, data, rng):
        s, change = state["s"], rng.normal(0, 0.7)
        new = s * math.exp(change)
        ratio = log_p(new, state, data) - log_p(s, state, data) + jacobians * change
        return {"s": new if accepts(rng, ratio) else s}

    return step


def centred(s, state, data):
    return -s - 6 * math.log(s) - state["theta"] @ state["theta"] / (2 * s**2)


def marginal(s, state, data):
    return -s - 3 * math.log(1 + s**2) - data["y"] @ data["y"] / (2 + 2 * s**2)


def non_centred(s, state, data):
    return -s - ((data["y"] - state["theta"] * s / state["s"]) ** 2).sum() / 2


def hierarchical(**blocks):
    return case(targets.hierarchy(), blocks)


def rescale(state, data, rng):
    new = scale_walk(non_centred)(state, data, rng)["s"]
    return {"s": new, "theta": state["theta"] * new / state["s"]}


def given(name, other):
    return lambda state, data, rng: {name: rng.normal(RHO * state[other], SPREAD)}


def from_marginal(state, data, rng):
    return {"a": rng.standard_normal()}


def latent_scale(shape=3.0):
    """Student's t as a normal whose precision the model lacks."""
    blocks = {
        "w": lambda s, data, rng: {"w": rng.gamma(shape, 2 / (5 + s["x"] ** 2))},
        "x": lambda s, data, rng: {"x": rng.standard_normal(2) / np.sqrt(s["w"])},
    }
    return case(targets.student(2), blocks)


def cached(refresh=True):
    def step(state, data, rng):
        new = state["x"] + rng.normal()
        if accepts(rng, (height := log_student(new)) - state["height"]):
            return {"x": new, "height": height if refresh else state["height"], "n": state["n"] + 1}
        return {}

    def init(params, data, rng):
        return {"height": log_student(params["x"]), "n": 0}

    return case(targets.student(), step, init=init)


def log_poisson(k):
    return k * math.log(2.5) - math.lgamma(k + 1) if k >= 0 else -math.inf


def on_counts(propose):
    return case(targets.poisson(), metropolis(log_poisson, propose, name="k"))


def on_categories(propose):
    step = metropolis(lambda k: math.log(WEIGHTS[k]), propose, name="k")
    return case(targets.categories(), step)


def spin_scan(size, field=0.2):
    def step(state, data, rng):
        k = state["k"]
        for i in range(size):
            pull = sum(2 * k[j] - 1 for j in (i - 1, i + 1) if 0 <= j < size)
            k[i] = rng.random() < special.expit(0.7 * pull + field)
        return state

    return case(targets.spins(size), step)


def vector(draw, covariance=COVARIANCE):
    return drawn(targets.gaussian(covariance), lambda x, rng: draw(covariance, rng))


def by_cholesky(covariance, rng):
    return np.linalg.cholesky(covariance) @ rng.standard_normal(len(covariance))


def independent(x, rng):
    new = 2 * rng.standard_cauchy()
    return new, math.log((4 + new**2) / (4 + x**2))


def barker(state, data, rng):
    new = state["x"] + rng.normal()
    chance = special.expit(log_student(new) - log_student(state["x"]))
    return {"x": new} if rng.random() < chance else {}


USUAL = {
    "conjugate": conjugate,
    "sweep as one function": lambda: as_one_function(conjugate()),
    "scipy's rvs": lambda: drawn(
        targets.gamma(), lambda x, rng: 1 / stats.invgamma.rvs(3, scale=2, random_state=rng)
    ),
    "beta": lambda: drawn(targets.beta(), lambda x, rng: rng.beta(3, 5)),
    "inverse cdf": lambda: drawn(targets.normal(), lambda x, rng: special.ndtri(rng.random())),
    "multivariate normal": lambda: vector(lambda c, rng: rng.multivariate_normal(np.zeros(3), c)),
    "cholesky": lambda: vector(by_cholesky),
    "gibbs scan": lambda: scan(5, gibbs),
    "walk": walk,
    "joint walk": lambda: walk(4),
    "log walk": log_walk,
    "scaled walk": scaled_walk,
    "independence": lambda: on_student(independent),
    "barker": lambda: case(targets.student(), barker),
    "mala": mala,
    "hmc": hmc,
    "elementwise": lambda: elementwise(8),
    "single site": lambda: scan(8, single_site),
    "short circuit": lambda: scan(4, short_circuit),
    "rescaling": lambda: hierarchical(s=scale_walk(centred), theta=effects, both=rescale),
    "metropolis within gibbs": lambda: as_one_function(
        hierarchical(theta=effects, s=scale_walk(centred))
    ),
    "collapsed draw": lambda: case(targets.pair(), {"a": from_marginal, "b": given("b", "a")}),
    "collapsed walk": lambda: hierarchical(s=scale_walk(marginal), theta=effects),
    "latent": latent_scale,
    "cache and tally": cached,
    "categorical": lambda: drawn(targets.categories(), lambda k, r: r.choice(5, p=WEIGHTS), "k"),
    "poisson": lambda: drawn(targets.poisson(), lambda k, rng: rng.poisson(2.5), "k"),
    "spins": lambda: spin_scan(4),
    "integer walk": lambda: on_counts(lambda k, rng: k + rng.choice([-1, 1])),
    "uniform jump": lambda: on_categories(lambda k, rng: rng.integers(5)),
}

OFF = 1 + 1e-4
SLIGHTLY_WRONG = {
    "mean": lambda: conjugate(mean=OFF),
    "sd": lambda: conjugate(sd=OFF),
    "shape": lambda: conjugate(shape=OFF),
    "rate": lambda: conjugate(rate=OFF),
    "shape, in one function": lambda: as_one_function(conjugate(shape=OFF)),
    "beta": lambda: drawn(targets.beta(), lambda x, rng: rng.beta(3, 5 * OFF)),
    "covariance": lambda: vector(lambda c, rng: by_cholesky(c + np.diag([0, 2e-4, 0]), rng)),
    "poisson mean": lambda: drawn(targets.poisson(), lambda k, r: r.poisson(2.5 * OFF), "k"),
    "log ratio": lambda: walk(power=OFF),
    "log ratio, too small": lambda: walk(power=1 / OFF),
    "joint log ratio": lambda: walk(4, OFF),
    "elementwise log ratio": lambda: elementwise(8, OFF),
    "jacobian": lambda: log_walk(OFF),
}


def stale_sweep(state, data, rng):
    """Judges the second proposal against the density from before the first."""
    x, height = state["x"], log_student(state["x"])
    for step in np.eye(2):
        if accepts(rng, log_student(new := x + step * rng.normal()) - height):
            x = new
    return {"x": x}


def adaptive():
    sizes = [1.0]

    def propose(x, rng):
        sizes.append(0.99 * sizes.pop() + 0.02 * abs(x))
        return x + sizes[0] * rng.normal()

    return on_student(propose)


def simultaneous(state, data, rng):
    return given("a", "b")(state, data, rng) | given("b", "a")(state, data, rng)


def rare_branch(x, rng):
    return x + rng.normal(0.5 if rng.random() < 1e-3 else 0.0)


def one_wrong_element(size, update):
    def step(state, data, rng):
        x = state["x"]
        for i in range(size):
            mean, sd = neighbours(x, i)
            x[i] = update(x[i], mean, sd * (1.01 if i == size // 2 else 1), rng)
        return state

    return case(targets.autoregression(size), step)


# Faults that leave most moves right. None may be called balanced.
HIDDEN = {
    "truncated draw": lambda: drawn(
        targets.normal(), lambda x, r: special.ndtri(r.uniform(0.001, 1))
    ),
    "clipped draw": lambda: drawn(targets.gamma(), lambda x, r: max(r.gamma(3, 0.5), 0.05)),
    "clipped proposal": lambda: on_gamma(lambda x, rng: max(x + rng.normal(), 0.3)),
    "category left out": lambda: drawn(
        targets.categories(), lambda k, rng: rng.choice(4, p=WEIGHTS[:4] / 0.8), "k"
    ),
    "reflected integer": lambda: on_counts(lambda k, rng: abs(k + rng.choice([-2, -1, 1, 2]))),
    "rare branch": lambda: on_student(rare_branch),
    "stale density": lambda: case(targets.student(2), stale_sweep),
    "stale cache": lambda: cached(refresh=False),
    "adaptation": adaptive,
    "simultaneous draws": lambda: case(targets.pair(), simultaneous),
    "collapsed after its redraw": lambda: case(
        targets.pair(), {"b": given("b", "a"), "a": from_marginal}
    ),
    "one draw of a scan": lambda: one_wrong_element(40, gibbs),
    "one walk of a scan": lambda: one_wrong_element(40, single_site),
    "wrong latent": lambda: latent_scale(shape=2.5),
    "mala with no hastings term": lambda: mala(hastings=0),
    "hmc with a whole last step": lambda: hmc(last=1),
    "spins in the wrong field": lambda: spin_scan(4, field=0.21),
}

LARGE = {
    "independent draws": lambda size: drawn(
        targets.student(size), lambda x, r: r.standard_t(5, size)
    ),
    "elementwise walk": elementwise,
    "joint walk": walk,
    "mala": mala,
    "hmc": lambda size: hmc(size, length=lambda rng: 0.1),
    "gibbs scan": lambda size: scan(size, gibbs),
    "metropolis scan": lambda size: scan(size, single_site),
    "spin scan": spin_scan,
}
