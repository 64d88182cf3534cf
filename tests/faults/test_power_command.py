import json

import pandas as pd
import pytest

from crosscheck.cli import main

pytestmark = pytest.mark.pymc


def power(folder, seeds):
    options = ["--checks", "invariance", "--size-draws", "32000", "--jobs", "1"]
    return main(["power", "modrak-prior", "modrak", *options, "--seeds", seeds, "--out", folder])


def test_it_saves_the_matrix_and_resumes(tmp_path, capsys):
    assert power(str(tmp_path), "1") == 0
    first = (tmp_path / "runs.jsonl").read_text()
    assert power(str(tmp_path), "3") == 0
    lines = (tmp_path / "runs.jsonl").read_text()
    assert lines.startswith(first)
    assert lines.count('"case"') == 6

    wrong, right = json.loads((tmp_path / "power.json").read_text())["faults"]
    assert (wrong["fail"], right["fail"]) == (3, 0)
    assert wrong["shift"] == pytest.approx(-0.6, abs=0.1)
    table = pd.read_csv(tmp_path / "power.csv")
    assert table["rate"].tolist() == [1, 0]
    assert table["rate_low"][0] == pytest.approx(0.025 ** (1 / 3))
    assert "3/3 (29.2-100%)" in (tmp_path / "power.md").read_text()
    assert (tmp_path / "power.md").read_text() in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["modrak-priors"], "did you mean 'modrak-prior'"),
        (["--seeds", "0"], "--seeds must be at least 1"),
        (["--jobs", "0"], "--jobs must be at least 1"),
        (["--checks", "scor"], "did you mean 'score'"),
    ],
)
def test_bad_input_is_named_before_any_work(words, cause, tmp_path, capsys):
    assert main(["power", *words, "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_it_lists_the_faults(capsys):
    assert main(["power", "--list"]) == 0
    assert "| pumps-no-jacobian | missing Jacobian | pumps-gibbs |" in capsys.readouterr().out
