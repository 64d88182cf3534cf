"""Each element meets its own counterpart, however it is spelt and wherever it is stored."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import crosscheck as cc
from crosscheck.files import align, as_draws, as_pair

VALUES = np.array([[11.0, 12], [21, 22]])
COORDS = {"src": ["a", "b"], "dst": ["a", "b"]}


def dataset(values, dims, coords=None):
    return xr.Dataset({"b": (("chain", "draw", *dims), np.array([[values]]))}, coords)


def matched(source, wanted):
    given, other = as_pair(source, wanted)
    shapes = {name: values.shape[2:] for name, values in other.items()}
    return align(given, shapes, other.axes, other.dims)["b"][0, 0].tolist()


@pytest.mark.parametrize(
    "spelling",
    ["b.{i}..{j}.", "b..{i}....{j}..", "b_{i}_{j}", "b({i},{j})", "B.{a}..{z}.", "b.{a}.{j}."],
)
def test_mangled_brackets(spelling):
    teams, sides = ["New.Zealand", "Wales"], ["home", "away"]
    frame = pd.DataFrame(
        {
            spelling.format(i=i + 1, j=j + 1, a=teams[i], z=sides[j]): [VALUES[i, j]]
            for j in (1, 0)
            for i in (1, 0)
        }
    )
    whole = dataset(VALUES, ("team", "side"), {"team": ["New Zealand", "Wales"], "side": sides})
    assert matched(frame, whole) == VALUES.tolist()
    assert as_pair(whole, frame)[1]["b"][0, 0].tolist() == VALUES.tolist()


def test_mangled_years_and_missing_elements():
    years = dataset([1, 2], ["year"], {"year": [2014, 2015]})
    assert matched(pd.DataFrame({"b.2015.": [2], "b.2014.": [1]}), years) == [1, 2]
    with pytest.raises(cc.InputError, match="look like elements of 'b'"):
        matched(pd.DataFrame({"b_1": [1], "b_2": [2], "b_3": [3]}), years)
    assert list(as_pair(pd.DataFrame({"b_raw": [1], "b_sd": [1]}), years)[0]) == ["b_raw", "b_sd"]


@pytest.mark.parametrize(
    ("dims", "coords"),
    [(("src", "dst"), COORDS), (("src", "dst"), {}), (("b_dim_0", "b_dim_1"), {})],
)
def test_named_axes_in_another_order(tmp_path, dims, coords):
    wanted = dataset(VALUES, dims, coords)
    swapped = wanted.transpose(*reversed(wanted["b"].dims))
    swapped.to_netcdf(tmp_path / "theirs.nc", engine="h5netcdf")
    cc.write_draws(as_draws(swapped), tmp_path / "ours.nc")
    for source in (swapped, tmp_path / "theirs.nc", tmp_path / "ours.nc"):
        assert matched(source, wanted) == VALUES.tolist()


def test_one_shared_name_places_an_axis():
    wanted = dataset(VALUES, ("src", "dst"))
    assert matched(dataset(VALUES.T, ("dst", "origin")), wanted) == VALUES.tolist()
    numbered = dataset(VALUES, ("b_dim_0", "b_dim_1"))
    assert matched(dataset(VALUES, ("b_dim_1", "b_dim_2")), numbered) == VALUES.tolist()


@pytest.mark.parametrize("dim", ["g", "b_dim_0"])
@pytest.mark.parametrize("kind", [int, float])
def test_integer_coordinates_in_another_order(dim, kind):
    rising = dataset([0, 10, 20], [dim], {dim: [0, 1, 2]})
    shuffled = rising.isel({dim: [2, 0, 1]})
    if dim == "g":
        shuffled = shuffled.assign_coords(g=shuffled["g"].astype(kind))
    assert matched(rising, shuffled) == [20, 0, 10]
    assert matched(shuffled, rising) == [0, 10, 20]


def test_axes_with_no_coordinates_of_their_own_go_by_position():
    wanted = dataset([20, 0, 10], ["g"], {"g": [2, 0, 1]})
    for source in (
        dataset([1, 2, 3], ["g"]),
        dataset([1, 2, 3], ["b_dim_0"], {"b_dim_0": range(3)}),
    ):
        assert matched(source, wanted) == [1, 2, 3]


@pytest.mark.pymc
def test_a_model_names_the_axes_of_draws_and_reference():
    import pymc as pm

    rng, coords = np.random.default_rng(0), {"src": [1, 0], "dst": [1, 0]}
    with pm.Model(coords=coords) as model:
        pm.Normal("b", VALUES, 1, dims=("src", "dst"))

    def draws():
        values = rng.normal(VALUES, 1, (4, 3000, 2, 2))
        return xr.Dataset({"b": (("chain", "draw", "src", "dst"), values)}, coords)

    def rearranged():
        return draws().sortby("src").transpose("chain", "draw", "dst", "src")

    assert cc.check_draws(rearranged(), model, reference=rearranged(), jobs=1).verdict == "pass"
    assert cc.compare(draws(), rearranged()).verdict == "pass"
