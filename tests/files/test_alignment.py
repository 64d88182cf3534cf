from dataclasses import replace

import numpy as np
import pytest

from crosscheck.draws import Draws
from crosscheck.errors import InputError
from crosscheck.files import align


def one_draw(values, *axes):
    return Draws({"a": np.array([[values]])}, {"a": axes} if axes else {})


@pytest.mark.parametrize(
    ("given", "wanted", "expected"),
    [
        (["y", "z", "x"], ["x", "y", "z"], [30, 10, 20]),
        (["Y", "Z", "É"], ["e", "y", "z"], [30, 10, 20]),
        (["2016", "2014", "2015"], [2014, 2015, 2016], [20, 30, 10]),
        (["1", "2", "3"], ["3", "1", "2"], [30, 10, 20]),
        (["1", "2", "3"], ["x", "y", "z"], [10, 20, 30]),
        (["z", "y", "x"], None, [10, 20, 30]),
        (None, ["z", "y", "x"], [10, 20, 30]),
        (None, ["3", "1", "2"], [10, 20, 30]),
    ],
)
def test_labels_decide_the_order(given, wanted, expected):
    aligned = align(one_draw([10, 20, 30], given), {"a": (3,)}, {"a": [wanted]})
    assert aligned["a"][0, 0].tolist() == expected
    assert aligned.axes["a"] == [[str(label) for label in wanted or given]]


def test_scalars_and_single_elements():
    assert align(one_draw(1), {"a": (1,)}, {})["a"].shape == (1, 1, 1)
    assert align(one_draw([1], ["x"]), {"a": ()}, {})["a"].shape == (1, 1)


def test_shared_names():
    draws = Draws({name: np.ones((1, 1)) for name in ("MU", "sigma", "sd.b", "extra")}, {}, 3)
    aligned = align(draws, {"mu": (), "Sigma": (2, 2), "sigma": (), "sd_b": ()}, {})
    assert (list(aligned), aligned.divergences) == (["mu", "sigma"], 3)
    assert aligned.notes == ["Is 'sd.b' meant to be 'sd_b'?", "Read 'MU' as 'mu'."]
    with pytest.raises(InputError, match=r"no variable in common.*Is 'sigma' meant to be 'sigmas'"):
        align(draws, {"sigmas": ()}, {})


@pytest.mark.parametrize(
    ("draws", "shape", "axes", "message"),
    [
        (one_draw(np.ones((2, 3))), (3, 2), None, "transposed"),
        (one_draw(np.ones((2, 2)), "ab", "xy"), (2, 2), ["xy", "ab"], "transposed"),
        (one_draw(np.ones((2, 2)), "ab", None), (2, 2), [None, "ab"], "transposed"),
        (one_draw([1, 2]), (3,), None, r"shape \(2,\) in each draw, but \(3,\)"),
        (one_draw([1, 2], "xy"), (3,), ["xyz"], "lacks 'z'"),
        (one_draw([1, 2], "xq"), (2,), ["xy"], "unknown labels 'q'"),
        (one_draw([1, 2, 3], "124"), (3,), None, "with gaps"),
        (replace(one_draw([1, 2]), numbered={"a"}), (2,), ["21"], "positions or the labels"),
    ],
)
def test_mismatches_are_named(draws, shape, axes, message):
    with pytest.raises(InputError, match=message):
        align(draws, {"a": shape}, {"a": axes})
