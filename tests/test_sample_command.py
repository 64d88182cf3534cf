import re

import numpy as np
import pytest
from scipy import stats

from crosscheck.cli import main
from crosscheck.cli.sample_summary import estimates
from crosscheck.files import read_draws

pytestmark = pytest.mark.pymc  # the diagnostics are ArviZ's


@pytest.fixture
def sample(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["sample", *arguments])
        printed = capsys.readouterr()
        return status, printed.out, printed.err

    return run


def row(text, label):
    line = next(line for line in text.splitlines() if line.startswith(label + "  "))
    return [float(number) for number in re.findall(r"-?[\d.]+", line[len(label) :])]


def test_summary_and_predictive_match_the_closed_form(sample, tmp_path):
    (tmp_path / "y.csv").write_text("size\n1\n2\n6\n")
    priors = ["--prior", "mu_mean=0", "--prior", "mu_sd=2", "--prior", "sigma=2"]
    status, out, _ = sample("normal-known", "--data", "y.csv", *priors, "--out", "d/x.csv")
    assert status == 0
    assert "Read 3 rows" in out and "distort" not in out
    for label, exact in (("mu", stats.norm(2.25, 1)), ("y", stats.norm(2.25, 5**0.5))):
        expected = [exact.mean(), exact.std(), *exact.interval(0.95)]
        assert row(out, label)[:4] == pytest.approx(expected, abs=0.08)  # 4 errors of a quantile
    assert (tmp_path / "d/x.csv").read_text().startswith("chain,draw,mu\n0,0,")
    saved = read_draws("d/x.csv")["mu"]
    assert saved.shape == (4, 5000)
    assert saved.mean() == pytest.approx(row(out, "mu")[0], abs=0.001)


def test_short_chains_exit_3_and_are_still_saved(sample):
    for name, seed in (("a.nc", "1"), ("b.csv", "1"), ("c.csv", "2")):
        status, out, _ = sample("normal-known", "--draws", "20", "--seed", seed, "--out", name)
        assert status == 3 and "did not converge" in out
    a, b, c = (read_draws(name)["mu"] for name in ("a.nc", "b.csv", "c.csv"))
    assert (a == b).all() and (a != c).all() and (a[0] != a[1]).all()


def test_data_far_from_the_priors_get_a_warning(sample, tmp_path):
    (tmp_path / "y.csv").write_text("y\n1000\n1001\n")
    assert "the priors distort this fit" in sample("normal-known", "--data", "y.csv")[1]


def test_matches(sample, tmp_path):
    odd = "[red]$x^$\x1b[2J"
    played = f"Ajax,{odd},30,5\nBari,Ajax,10,30\n{odd},Bari,5,15\n" * 3
    (tmp_path / "m.csv").write_text(f"home,away,home_score,away_score\n{played}Ajax,Bari,,\n")
    status, out, _ = sample(
        "rugby", "--data", "m.csv", "--fixture", "bari", "AJAX", "--out", "x.csv"
    )
    assert status == 0
    assert "9 matches between 3 teams" in out and "Left out of the fit: 1 unplayed" in out
    assert "\x1b" not in out and r"[red]$x^$\x1b[2J" in out
    assert row(out, "Ajax v Bari")[0] > 90 and row(out, "Bari v Ajax")[2] > 90
    assert row(out.partition("finishing place")[2], "Ajax")[1:] == [100, 0, 0]
    assert read_draws("x.csv").axes["att"] == [[odd, "Ajax", "Bari"]]
    assert (tmp_path / "x-teams.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pumps --draws 0", "at least 1"),
        ("pumps --chains 0", "--chains must be"),
        ("pumps --seed -1", "--seed"),
        ("pumps --draws 1000000000", "the limit is 100,000,000"),
        ("pumps --out x.txt", "must end in .csv or .nc"),
        ("pumps --out y.csv/x.csv", "cannot write"),
        ("pumps --fixture A B", "only for match results"),
        ("normal --data y.csv --out y.csv", "is the data file"),
        ("rugby --fixture Wales Itlay", "did you mean 'Italy'"),
        ("rugby --fixture Wales wales", "cannot play itself"),
        ("rugby --points 1 3", "a win worth more"),
        ("rugby --plot x.doc", "must end in"),
    ],
)
def test_mistakes_are_found_before_any_work(sample, tmp_path, arguments, message):
    (tmp_path / "y.csv").write_text("y\n1\n2\n")
    status, out, err = sample(*arguments.split())
    assert (status, out) == (2, "")
    assert message in err


def test_the_limit_counts_parameters(sample):
    status, _, err = sample("rugby", "--draws", "2000000")
    assert status == 2 and "128,000,000" in err


@pytest.mark.parametrize(
    ("centre", "scale"), [(0, 1), (1e9, 1), (1e9, 1e-3), (1e-9, 1e-12), (0, 1e30)]
)
def test_printed_digits_resolve_the_spread(centre, scale):
    values = centre + scale * np.linspace(0, 1, 1001)
    printed = (np.array(estimates(values), float) - [centre, 0, centre, centre]) / scale
    assert printed == pytest.approx([0.5, 0.289, 0.025, 0.975], abs=0.002)
