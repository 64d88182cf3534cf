from decimal import Decimal

import pytest

from crosscheck.catalog.datasets import load_published
from crosscheck.checks.published import printed_rows

pytestmark = pytest.mark.pymc


@pytest.mark.parametrize(
    ("rows", "rounding"),
    [
        ([("1.000", "0.02")], 0.0005),
        ([("1", 0.001)], 0.5),
        ([(Decimal("1.50"), 0.001)], 0.005),
        ([("1.20e3", 1)], 5),
        ([(1.0, 0.002)], 0.0005),
        ([(1, 0.002), (0.5, 0.002), (2.0, 0.002)], 0.0005),
        ([(0.0, 0.002)], 0.0005),
        ([(18.15, 0.0004)], 0.005),
        ([(1.0, 0.2), (0.512, 0.2), (12.345, 0.2)], 0.0005),
        ([(1.0, 0.0001), (0.06, 0.0004), (0.89, 0.0004), (1.98, 0.0004)], 0.005),
        ([(20.0, 0.001), (0.06016, 0.001), (0.5991, 0.001), (1.583, 0.001)], 0.005),
    ],
)
def test_a_mean_is_trusted_to_its_last_digit(rows, rounding):
    assert printed_rows(dict(enumerate(rows)))["0"].rounding == pytest.approx(rounding)


@pytest.mark.parametrize("name", ["pumps", "epil"])
def test_the_shipped_tables_keep_their_six_figures(name):
    for row in printed_rows(load_published(name)).values():
        assert row.rounding == pytest.approx(5 * 10.0 ** (Decimal(row.mean).adjusted() - 6))
