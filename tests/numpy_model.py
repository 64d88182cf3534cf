"""A normal mean as a `Target`, for the tests that are not about a backend. Nothing is compiled."""

import numpy as np

from crosscheck.target import ReferenceChain, Target, Variable


class NormalMean(Target):
    """mu ~ N(prior_mean, prior_sd), and each y ~ N(mu, 1). With no `y` it is the prior alone."""

    factorises = True
    obstacle_to_simulation = obstacle_to_new_data = ""

    def __init__(self, y=(), prior_mean=0.0, prior_sd=1.0, name="mu"):
        self.name, self.prior_mean, self.prior_sd = name, prior_mean, prior_sd
        self.y = np.array(y, float)
        self.key = repr((name, prior_mean, prior_sd, self.y.tolist()))
        self.variables = {name: Variable((), free=True)}
        self.data = self.observed = {"y": self.y} if self.y.size else {}
        self.start = {name: np.array(float(prior_mean))}
        self.differentiable = [name]
        self.fitter = ExactFitter(self)

    def constrain(self, unconstrained):
        return {self.name: unconstrained[self.name]}

    def unconstrain(self, params, observed=None):
        return {self.name: params[self.name]}

    def log_density(self, unconstrained, observed=None):
        z = (unconstrained[self.name] - self.prior_mean) / self.prior_sd
        return -(z**2 + np.square(self._residuals(unconstrained, observed)).sum(axis=1)) / 2

    def gradient(self, unconstrained, observed=None):
        pull = (self.prior_mean - unconstrained[self.name]) / self.prior_sd**2
        return {self.name: pull + self._residuals(unconstrained, observed).sum(axis=1)}

    def has_likelihood(self, given):
        return bool(self.observed) and self.name in given

    def log_likelihood(self, params, observed=None):
        terms = -(self._residuals(params, observed) ** 2 + np.log(2 * np.pi)) / 2
        return dict.fromkeys(self.observed, terms)

    def simulate_prior(self, points, rng):
        params = {self.name: rng.normal(self.prior_mean, self.prior_sd, points)}
        return params | self.simulate_data(params, rng)

    def simulate_data(self, params, rng):
        mu = params[self.name][:, None]
        return {name: rng.normal(mu, 1, (len(mu), self.y.size)) for name in self.observed}

    def _residuals(self, params, observed):
        return (observed or {}).get("y", self.y) - params[self.name][:, None]


class ExactFitter:
    label = "the exact fit"
    only_nuts = False

    def __init__(self, model):
        self.model = model

    def sample(self, tuning, draws, rng, starts, observed):
        model = self.model
        y = (observed or {}).get("y", model.y)
        precision = model.prior_sd**-2 + y.size
        mean = (model.prior_mean / model.prior_sd**2 + y.sum()) / precision
        values = rng.normal(mean, precision**-0.5, draws)
        return ReferenceChain({model.name: values}, divergences=0, gradients=0, seconds=0)
