import numpy as np
import pandas as pd
import pytest

from crosscheck.draws import Draws
from crosscheck.errors import InputError
from crosscheck.files import as_draws, limits, read_draws, table, write_draws

STAN = """\
# stan_version_major = 2
# method = sample (Default)
#     num_samples = 4
#     num_warmup = 3
#     save_warmup = true
#     thin = 2
lp__,divergent__,mu,m.1.1,m.2.1,m.1.2,m.2.2
-1,1,99,0,0,0,0
-1,1,99,0,0,0,0
# Adaptation terminated
# 1.5, 2.5
-1,0,0.5,11,21,12,22
-1,1,MU,11,21,12,22
#  Elapsed Time: 0.04 seconds
"""
CODA = {
    "CODAindex.txt": "sigma.b1 1 2\nb[2] 5 6\nb[1] 3 4\n",
    "CODAchain1.txt": "11  0.5\n12  0.6\n11  1\n12  2\n11  3\n12  4\n",
    "CODAchain2.txt": "11  0.7\n12  0.8\n11  5\n12  6\n11  7\n12  8\n",
}


@pytest.fixture
def folder(tmp_path):
    def fill(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path

    return fill


@pytest.fixture
def read(folder):
    return lambda text: read_draws(folder({"draws.csv": text}) / "draws.csv")


def lists(draws):
    return {name: values.tolist() for name, values in draws.items()}


def test_cmdstan(folder):
    files = {f"out-{i}.csv": STAN.replace("MU", str(i)) for i in (10, 2)}
    path = folder(files | {"out-stdout.txt": "Iteration: 1", "s.csv": "name,mean,sd\nmu,1,2\n"})
    for source in (path, str(path / "out*.csv"), [path / "out-2.csv", path / "out-10.csv"]):
        draws = read_draws(source)
        assert list(draws) == ["mu", "m"]
        assert draws["mu"].tolist() == [[0.5, 2], [0.5, 10]]
        assert draws["m"][0, 0].tolist() == [[11, 12], [21, 22]]
        assert draws.divergences == 2


@pytest.mark.parametrize("name", ["", "CODAindex.txt", "CODA*", "CODAchain*"])
def test_coda(folder, name):
    assert lists(read_draws(folder(CODA) / name)) == {
        "sigma.b1": [[0.5, 0.6], [0.7, 0.8]],
        "b": [[[1, 3], [2, 4]], [[5, 7], [6, 8]]],
    }


@pytest.mark.parametrize(
    "header",
    [
        "t[1],t[0]",
        "t[2],t[1]",
        "t.2,t.1",
        "t.2.,t.1.",
        "t__1,t__0",
        '"t[2]", "t[1]"',
        "# t[2],t[1]",
    ],
)
def test_index_conventions_line_up(read, header):
    draws = read(header + "\n0.2,0.1\n0.4,0.3\n")
    assert (lists(draws), draws.axes) == ({"t": [[[0.1, 0.2], [0.3, 0.4]]]}, {})


def test_alphabetical_columns_are_put_in_numerical_order(read):
    numbers = sorted(map(str, range(1, 12)))
    draws = read(",".join(f"t[{n}]" for n in numbers) + "\n" + ",".join(numbers) + "\n")
    assert draws["t"][0, 0].tolist() == list(range(1, 12))


def test_names_and_labels(read):
    header = 'sigma.2,alpha.Base,y[2015],y[2014],m[1,b],m[2,b],"a[Korea, South]",a[Japan],draw'
    draws = read(header + "\n1,2,3,4,5,6,7,8,0.25\n")
    assert list(draws) == ["sigma.2", "alpha.Base", "y", "m", "a", "draw"]
    assert draws.axes == {
        "y": [["2015", "2014"]],
        "m": [None, ["b"]],
        "a": [["Korea, South", "Japan"]],
    }


@pytest.mark.parametrize(
    "text",
    [
        "chain,draw,mu\n1,1,0.4\n0,0,0.1\n1,0,0.3\n0,1,0.2\n",
        "Chain,mu\n1,0.1\n2,0.3\n1,0.2\n2,0.4\n",
        '"","mu",".chain",".iteration",".draw"\n1,0.1,1,1,1\n2,0.2,1,2,2\n3,0.3,2,1,3\n4,0.4,2,2,4\n',
        "My run\n\nchain;mu;remark\na;0,1;x\na;0,2;\nb;0,3;\nb;0,4;\n",
        "X,chain,tune,mu\n1,0,True,9\n2,0,False,0.1\n3,0,False,0.2\n4,1,False,0.3\n5,1,False,0.4",
    ],
)
def test_rows_find_their_chains(read, text):
    assert lists(read(text)) == {"mu": [[0.1, 0.2], [0.3, 0.4]]}


def test_a_file_of_many_blocks(read, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_CELLS", 100)
    text = "chain,mu\n" + "".join(f"{i % 2},{i}\n" for i in range(330))
    assert read(text)["mu"].tolist() == [list(range(0, 330, 2)), list(range(1, 330, 2))]
    with pytest.raises(InputError, match="row 302, column 'mu'"):
        read(text.replace(",300", ",x"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,nan\n", "row 3, column 'b': 'nan' is not a finite"),
        ("a,b\n1,NA\n3,NA\n", "row 2, column 'b'"),
        ("b.1,b.2\n1,\n3,\n", "column 'b.2': the cell is empty"),
        ("a,b\n1,2\n3\n", "row 3: 1 cell under a header of 2"),
        ("a,b\n1,2\n3,4,5\n", "row 3: 3 cells"),
        ("a,b\n1,0.123\n3,0.1", "row 3, column 'b': the file seems cut short"),
        ("a,b\n1,1.5e-07\n1,0.001\n3,1.5234", "cut short"),
        ("chain,a\n0,1\n0,2\n1,3\n", "from 1 to 2 draws"),
        ("draw,a\n0,1\n1,2\n0,3\n1,4\n", "draw 0 occurs twice"),
        ("a,a\n1,2\n", "two columns hold 'a'"),
        ("t.1,t.3\n1,2\n", "elements of 't' are missing"),
        ("m.1.1,m.2.1,m.2.2\n1,2,3\n", r"no column for 'm\[1,2\]'"),
        ("t,t[1]\n1,2\n", "make no one array"),
        ("mu,.log_weight\n1,2\n", "weighted"),
        ("chain,lp__\n1,2\n", "no column holds draws"),
        ("variable,mean,sd\nmu,1,2\n", "a summary"),
        (STAN.replace("-1,1,MU,11,21,12,22\n", ""), "3 rows where its settings promise 4"),
        (STAN.replace("MU", "1").replace("= sample", "= variational"), "variational"),
    ],
)
def test_bad_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(text)
    assert "draws.csv" in str(error.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no draws files"),
        ({"1.csv": "a\n1\n2\n", "2.csv": "a\n1\n2\n"}, "hold the same chain"),
        ({"1.csv": "a\n1\n2\n", "2.csv": "a\n1\n"}, "2.csv: the chains have from 1 to 2"),
        ({"1.csv": "a\n1\n", "2.csv": "b\n1\n"}, "only one has 'a', 'b'"),
        ({"1.csv": "a\n1\n", "1.nc": ""}, "several formats"),
        ({"1.nc": "text"}, "not a readable netCDF"),
        ({"1.npz": "text"}, "not a readable .npz"),
        ({"1.xlsx": "text"}, "not a readable .xlsx"),
        (CODA | {"CODAchain2.txt": "11  0.7\n"}, "1 rows where the index promises 6"),
        (CODA | {"CODAchain2.txt": "11  NA\n"}, "CODAchain2.txt, row 1"),
        (CODA | {"CODAindex.txt": "a 1 2\nb 3 6\n"}, "same iterations"),
        (CODA | {"CODAindex.txt": "a 1 3\nb 4 6\n"}, "do not fit the index"),
    ],
)
def test_bad_sets_are_refused(folder, files, message):
    with pytest.raises(InputError, match=message):
        read_draws(folder(files))


def test_files_may_order_their_labels_differently(folder):
    path = folder({"1.csv": "a[x],a[y]\n1,2\n", "2.csv": "a[y],a[x]\n4,3\n"})
    assert lists(read_draws(path)) == {"a": [[[1, 2]], [[3, 4]]]}
    with pytest.raises(InputError, match="named twice"):
        read_draws([path, path / "1.csv"])
    with pytest.raises(InputError, match="no such file"):
        read_draws(path / "3*.csv")


def test_npz_and_pickles(tmp_path):
    np.savez(tmp_path / "one.npz", mu=[1.0, 2.0], t=[[1, 2], [3, 4]], seed=1)
    assert lists(read_draws(tmp_path / "one.npz")) == {"mu": [[1, 2]], "t": [[[1, 2], [3, 4]]]}
    np.savez(tmp_path / "objects.npz", mu=np.array([[1.0, 2.0]], dtype=object))
    with pytest.raises(InputError, match="plain arrays"):
        read_draws(tmp_path / "objects.npz")
    pd.DataFrame({"mu": [1.0]}).to_pickle(tmp_path / "draws.pkl")
    with pytest.raises(InputError, match="never loaded"):
        read_draws(tmp_path / "draws.pkl")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_COLUMNS", "MAX_VALUES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="over the limit of 2"):
        read("a,b,c\n1,2,3\n")


def test_frames():
    frame = pd.DataFrame({"chain": [1, 0], "draw": 0, "t[2]": [4, 2], "t[1]": [3, 1], "by": "me"})
    for source in (frame, frame.set_index(["chain", "draw"])):
        assert lists(as_draws(source)) == {"t": [[[1, 2]], [[3, 4]]]}
    columns = [("posterior", "a[0]", "Wales"), ("prior", "a[0]", "Wales"), "chain"]
    draws = as_draws(pd.DataFrame([[1, 2, 0]], columns=columns))
    assert (lists(draws), draws.axes) == ({"a": [[[1]]]}, {"a": [["Wales"]]})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": np.ones((2, 5)), "b": np.ones((5, 2))}, "must share their axes"),
        ({"a": np.ones((1000, 4))}, "1,000 chains of 4 draws"),
        ({"a": [[1, 2], [3]]}, "chains of one length"),
        ({"a": [[1, np.inf]]}, "not finite at chain 0, draw 1"),
        ({}, "no draws"),
        (pd.DataFrame({"a": [1, "x"]}), "row 1, column 'a': 'x'"),
        (np.ones((2, 5)), "cannot read draws from this ndarray"),
        (None, "cannot read draws"),
    ],
)
def test_bad_objects_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        as_draws(source)


@pytest.fixture
def labelled():
    values = np.arange(16.0).reshape(2, 4, 2)
    diverging = values[..., 0] > 10
    return Draws(
        {"=mu": values[..., 1] / 3, "att": values}, {"att": [["Wales", "A, B"]]}, 2, diverging
    )


@pytest.mark.parametrize("name", ["draws.csv", "draws.nc"])
@pytest.mark.parametrize("located", [True, False])
def test_written_draws_read_back(tmp_path, labelled, name, located):
    labelled.diverging = labelled.diverging if located else None
    write_draws(labelled, tmp_path / name)
    draws = read_draws(tmp_path)
    assert (lists(draws), draws.axes, draws.divergences) == (lists(labelled), labelled.axes, 2)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["draws.csv", "draws.nc"])
def test_draws_are_written_from_any_form(tmp_path, name):
    x = np.random.default_rng(0).normal(size=(1, 6))
    tree = Draws({"x": x}).to_datatree()
    frame = tree["posterior"].to_dataset().to_dataframe().reset_index()
    for given in ({"x": x}, {"x": x.tolist()}, {"x": x[0]}, tree, frame):
        write_draws(given, tmp_path / name)
        assert lists(read_draws(tmp_path / name)) == {"x": x.tolist()}
    with pytest.raises(InputError, match="cannot read draws from this ndarray"):
        write_draws(x, tmp_path / name)


def test_csv_layout_is_safe_in_a_spreadsheet(tmp_path, labelled):
    write_draws(labelled, tmp_path / "draws.csv")
    lines = (tmp_path / "draws.csv").read_text().splitlines()
    assert lines[0].startswith("chain,draw,'=mu,att[Wales],")
    assert lines[5] == "1,0,3,8,9,0"


def test_a_failed_write_keeps_the_earlier_file(tmp_path, labelled, monkeypatch):
    path = tmp_path / "draws.csv"
    path.write_text("earlier")
    with pytest.raises(InputError, match="'chain' would not read back"):
        write_draws(Draws({"chain": np.ones((1, 2)), "a": np.ones((1, 2))}), path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_draws(labelled, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.pymc
def test_arviz_both_ways(labelled):
    import arviz

    exported = labelled.to_arviz()
    assert arviz.summary(exported, kind="stats").loc["att[Wales]", "mean"] in (7, "7", "7.0")
    draws = as_draws(exported)
    assert (lists(draws), draws.axes, draws.divergences) == (lists(labelled), labelled.axes, 2)
    assert as_draws(exported.sel(chain=[0])).divergences == 0
    swapped = exported.posterior["att"].transpose("draw", ..., "chain").to_dataset()
    assert as_draws(swapped)["att"].tolist() == labelled["att"].tolist()
