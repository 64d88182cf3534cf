import pytest

from crosscheck.faults.study import cost, interval, run_study

CASES = [{"seed": seed, "x": x} for seed in range(3) for x in (2, 5)]


def test_a_study_cut_short_repeats_only_what_is_missing(tmp_path):
    file, calls = tmp_path / "runs.jsonl", []

    def work(seed, x):
        calls.append((seed, x))
        return {"product": seed * x}

    run_study(file, work, CASES[:3])
    file.write_bytes(file.read_bytes()[:-5])
    calls.clear()
    rows = run_study(file, work, CASES)
    assert calls == [(1, 2), (1, 5), (2, 2), (2, 5)]
    assert [row["product"] for row in rows] == [0, 0, 2, 5, 4, 10]


def test_workers_give_the_rows_in_the_order_of_the_cases(tmp_path):
    rows = run_study(tmp_path / "runs.jsonl", dict, CASES, jobs=2)
    assert [{"seed": row["seed"], "x": row["x"]} for row in rows] == CASES
    assert (tmp_path / "runs.jsonl").read_text().count('"case"') == len(CASES)


def test_runs_made_by_other_code_are_pointed_out(tmp_path):
    rows = run_study(tmp_path / "runs.jsonl", dict, CASES)
    assert "other code" not in cost(rows)
    rows[0]["code"] = "older"
    assert "1 were made by other code" in cost(rows)


def test_the_interval_is_clopper_and_pearsons():
    assert interval(0, 20) == pytest.approx((0, 1 - 0.025 ** (1 / 20)))
    assert interval(5, 10) == pytest.approx((0.187086, 0.812914), abs=1e-6)
