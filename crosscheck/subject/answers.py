"""Reads what the user knows of the posterior: exact values, or a published table."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from crosscheck.errors import InputError
from crosscheck.problem import Exact
from crosscheck.subject.code import own_copy
from crosscheck.subject.subject import Subject

FORMS = "a frozen SciPy distribution, (mean, sd), {'mean': ..., 'sd': ...} or crosscheck.Exact"


def read_exact(given: Any, subject: Subject) -> dict[str, Exact]:
    """The `exact` option, by variable or element."""
    given = given(own_copy(subject.target.data)) if callable(given) else given
    if not isinstance(given, Mapping):
        raise InputError(f"exact must map names to {FORMS}")
    answers = {}
    for name, answer in given.items():
        _require_known_label("exact", name, subject)
        if isinstance(answer, Exact):
            answers[name] = answer
        elif hasattr(answer, "cdf"):
            sd = answer.std() if hasattr(answer, "std") else answer.standard_deviation()
            answers[name] = Exact(answer.mean(), sd, answer.cdf)
        elif isinstance(answer, Mapping) and "mean" in answer:
            answers[name] = Exact(answer["mean"], answer.get("sd", np.nan), answer.get("cdf"))
        elif isinstance(answer, tuple | list) and len(answer) == 2:
            answers[name] = Exact(*answer)
        else:
            raise InputError(f"exact[{name!r}] must be {FORMS}")
        shape = subject.variables[name].shape if name in subject.variables else None
        if shape is not None and np.shape(answers[name].mean) not in ((), shape):
            raise InputError(
                f"exact[{name!r}] has shape {np.shape(answers[name].mean)}, not {shape}"
            )
    return answers


def _require_known_label(option: str, label: str, subject: Subject) -> None:
    name = str(label).partition("[")[0]
    if label in subject.variables or {label, name} & subject.code.quantities.keys():
        return
    variable = subject.variables.get(name)
    if variable is None or label not in subject.labels({name: np.empty((0, *variable.shape))}):
        raise InputError(f"{option} names {label!r}, which is no variable or element of the model")


class Printed(NamedTuple):
    """A row of a published table."""

    mean: float
    error: float
    rounding: float  # half a unit of the mean's last digit
    widest_rounding: float  # the same, if it had no more digits than it shows


def _last_place(number: Decimal) -> int:
    return int(number.as_tuple().exponent)


def _shortest(number: Any) -> Decimal:
    return Decimal(
        str(number if isinstance(number, str | Decimal | np.number) else float(number))
    ).normalize()


def _figures(number: Decimal) -> int:
    return len(number.as_tuple().digits)


def _lost_places(mean: Decimal, error: Decimal, means: Sequence[Decimal]) -> tuple[int, int]:
    """The likely and the coarsest last place of a mean that, as a float, lost its trailing zeros.

    A table has a fixed number of decimals or of significant figures, and the coarser reading is
    taken. Where too few means show which, one with hardly any figures goes by its error's. Too fine
    a guess can fail no sampler, which must also differ from the reference.
    """
    finest, most = min(map(_last_place, means)), max(map(_figures, means))
    shown = max(finest, mean.adjusted() - most + 1) if mean else finest
    place = shown = min(shown, _last_place(mean), 0)
    settled = finest < 0 and sum(_last_place(other) == finest for other in means) >= 3
    settled |= most >= 3 and sum(_figures(other) == most for other in means) >= 3
    if not settled and _figures(mean) < 3:
        place = min(place, error.adjusted() if error else mean.adjusted() - 3)
    return place, shown if shown < 0 else place  # 0.4 may be 0.38, but 1.0 is never 1.3


def read_published(table: Any, subject: Subject) -> dict[str, Printed]:
    """The `published` option, by element."""
    rows = printed_rows(table)
    for label in rows:
        _require_known_label("published", label, subject)
    return rows


def printed_rows(table: Any) -> dict[str, Printed]:
    """Each mean with its error and with the rounding that its digits show."""
    if hasattr(table, "columns"):
        table = table.set_index("node") if "node" in table.columns else table
        columns = {name: table[name].to_numpy() for name in table.columns}  # float32 stays short
        table = {
            label: {name: column[i] for name, column in columns.items()}
            for i, label in enumerate(table.index)
        }
    try:
        given = {
            str(label): (row["mean"], row["mc_error"]) if isinstance(row, Mapping) else tuple(row)
            for label, row in table.items()
        }
        numbers = {label: (_shortest(mean), _shortest(e)) for label, (mean, e) in given.items()}
    except AttributeError, KeyError, TypeError, ValueError, ArithmeticError:
        raise InputError(
            "published must be a DataFrame with the columns mean and mc_error, "
            "or {element: (mean, mc_error)}"
        ) from None
    for label, (mean, error) in numbers.items():
        if not (mean.is_finite() and error.is_finite() and error >= 0):
            raise InputError(f"published has no usable mean and error for {label!r}")
    means, rows = [mean for mean, _ in numbers.values()], {}
    for label, (mean, error) in numbers.items():
        if isinstance(text := given[label][0], str | Decimal):
            places = (_last_place(Decimal(text)),) * 2
        else:
            places = _lost_places(mean, error, means)
        rows[label] = Printed(float(mean), float(error), *(0.5 * 10.0**p for p in places))
    return rows
