"""Tells a variable that was left out from one that was given under a wrong name."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from crosscheck.errors import InputError
from crosscheck.names import fold
from crosscheck.target import Variable

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in map(chr, range(0x3B1, 0x3CA))
}
_SQUARED = re.compile(r"(sq|sqr|square|squared)$")
# Words that say on which scale a variable is, or how it is kept, and not which it is.
_QUALIFIER = re.compile(r"\d+|log|ln|logit|inv|var|sd|prec|raw|hat|new|draws?|samples?|trace|post")
# The names that a scale goes by, on one scale or another.
_SCALE = re.compile(r"sigma|sig|s|sd|std|stdev|scale|tau|prec|precision|var|variance")
# Words for what a sampler records about itself.
_DIAGNOSTIC = re.compile(
    r"n?acc(ept.*)?|reject.*|diverg.*|step(s|size)?|iter.*|count.*|sweeps?|time|seconds|tun(e|ing)"
    r"|deviance|energy|lp|ll|logp(ost|rob)?|(log)?lik.*|density|(tree)?depth|leapfrog|proposals?"
)


def misspellings(
    missing: Iterable[str], variables: Mapping[str, Variable], unknown: Mapping[str, Any]
) -> dict[str, str]:
    """``{missing variable: the unknown name that may be it}``. `unknown` has a row a draw."""
    found, words = {}, {name: _words(name) for name in unknown}
    for name in missing:
        wanted, size = _words(name), int(np.prod(variables[name].shape))
        sizes = {
            given: _size(unknown[given])
            for given, written in words.items()
            if sorted("".join(written)) == sorted("".join(wanted))
            or (
                (_resembles(written, wanted) or _same_scale(written, wanted))
                and not _is_record(given, wanted, unknown[given])
            )
        }
        close = [given for given in sizes if sizes[given] == size]
        if not close and sum(sizes.values()) == size:  # an element a name: b1, b2, b3
            close = list(sizes)
        if close:
            found[name] = max(close, key=lambda given: SequenceMatcher(None, given, name).ratio())
    return found


def refuse_misspelt(slips: Mapping[str, str], giver: str) -> None:
    """Raises InputError for the first of what `misspellings` found."""
    for name, given in slips.items():
        raise InputError(
            f"{giver} gives {given!r} but not {name!r}: is that a misspelling? "
            f"If {name!r} is left out on purpose, name what to judge in `variables=`"
        )


def _words(name: str) -> list[str]:
    """``tauSq``, ``tau_2`` and the Greek letter with a superscript are all ``["tau", "2"]``."""
    spaced = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    spelt = "".join(f" {_GREEK[each]} " if each in _GREEK else each for each in spaced)
    return re.findall(r"\d+|[^\W\d_]+", _SQUARED.sub("2", spelt)) or [name]


def _resembles(given: list[str], wanted: list[str]) -> bool:
    stems = ([word for word in each if not _QUALIFIER.fullmatch(word)] for each in (given, wanted))
    fewer, more = sorted(stems, key=len)
    if fewer and set(fewer) <= set(more) and (len("".join(fewer)) > 1 or fewer == more):
        return True  # sigma, sigma2, log_sigma, sigma_y
    return _is_near("".join(given), "".join(wanted)) or (
        len(fewer) == len(more) == 1 and _is_near(fewer[0], more[0])
    )


def _same_scale(given: list[str], wanted: list[str]) -> bool:
    """``sd`` and ``sigma``, or ``tau_y`` and ``log_sigma_y``; not ``proposal_sd``."""
    one, other = (
        {word for word in each if not (_SCALE.fullmatch(word) or _QUALIFIER.fullmatch(word))}
        for each in (given, wanted)
    )
    return one <= other and all(any(map(_SCALE.fullmatch, each)) for each in (given, wanted))


def _is_near(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    letters = iter(long)
    if short[:1] == long[:1] and all(letter in letters for letter in short):  # an abbreviation
        return len(short) > 1 or len(long) <= 3 or long in _GREEK.values()
    if len(short) == len(long) > 1 and sum(map(str.__ne__, short, long, strict=True)) == 1:
        return True
    return sorted(short) == sorted(long) or SequenceMatcher(None, short, long).ratio() >= 0.8


def _is_record(given: str, wanted: list[str], values: Any) -> bool:
    """Whether it is a diagnostic by its name, or a counter by its values."""
    if given.endswith("__") or any(map(_DIAGNOSTIC.fullmatch, set(_words(given)) - set(wanted))):
        return True
    if _size(values) != 1:
        return False
    steps = np.diff(np.asarray(values, dtype=float).ravel())
    # It may fall, but seldom: where one chain ends and the next begins.
    return bool((steps == steps.round()).all() and (steps > 0).sum() > 1 + 7 * (steps < 0).sum())


def _size(values: Any) -> int:
    """Of one draw; 0 for what is not draws of numbers."""
    try:
        return int(np.asarray(values, dtype=float)[0].size)
    except TypeError, ValueError, IndexError:
        return 0
