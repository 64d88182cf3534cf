"""Runs the audit of a kernel, with no other check before it."""

import crosscheck as cc
from crosscheck.balance.audit import Audit
from crosscheck.checks.balance import CHECK
from crosscheck.runner.plan import plan_problem
from crosscheck.settings import DEFAULT_ALPHA


def audited(model, step, seed=0, standalone=(), **known):
    """On the observed data."""
    subject = plan_problem(cc.Problem(model, kernel=step, **known), {"seed": seed}).subject
    free = tuple(subject.target.free)
    audit = Audit(subject.sharing(free, free), standalone, DEFAULT_ALPHA * CHECK.alpha_share)
    audit.on_observed_data(subject.rng(CHECK.name))
    return audit


def verdicts(audit):
    return {result.verdict for result in audit.results.values()}
