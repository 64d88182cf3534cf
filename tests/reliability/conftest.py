import pytest
from reliability.processes import QUICK, findings, run, targets, write_problems


@pytest.fixture
def folder(tmp_path):
    return write_problems(tmp_path)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The findings for `sound` and `stalling` when nothing goes wrong."""
    folder = write_problems(tmp_path_factory.mktemp("unbroken"))
    _, output = run(folder, *targets("sound", "stalling"), *QUICK, "--jobs", 1, "--out", "out")
    assert "stalling,sbc,mu,rank,pass" in findings(folder / "out"), output
    assert not (folder / "out/progress").exists()
    return findings(folder / "out")
