"""JAGS as a sampler. Needs `jags` on PATH."""

import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.classics.classic import Arrays


@dataclass(frozen=True)
class Jags:
    text: str  # the BUGS model
    slip: tuple[str, str]  # a part of the text, and what the faulty sampler has in its place
    variables: tuple[str, ...]  # scalars and vectors
    constants: Mapping[str, np.ndarray] = field(default_factory=dict)
    warmup: int = 500

    def kernel(self, faulty: bool) -> None:
        return None

    def sample(self, data: Arrays, draws: int, rng: Generator, faulty: bool) -> Arrays:
        script = [
            'model in "model.bug"',
            'data in "data.R"',
            "compile",
            'parameters in "seed.R"',
            "initialize",
            f"update {self.warmup}",
            *(f"monitor {name}" for name in self.variables),
            f"update {draws}",
            "coda *",
            "exit\n",
        ]
        seed = rng.integers(1, 2**31)
        files = {
            "model.bug": self.text.replace(*self.slip) if faulty else self.text,
            "data.R": "".join(_in_r(*entry) for entry in {**self.constants, **data}.items()),
            "seed.R": f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n',
            "script": "\n".join(script),
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            run = subprocess.run(["jags", "script"], cwd=folder, capture_output=True, text=True)
            if run.returncode or not Path(folder, "CODAchain1.txt").exists():
                raise RuntimeError(f"JAGS failed: {run.stderr or run.stdout}")
            return _read_coda(Path(folder), draws)


def _in_r(name: str, values: np.ndarray) -> str:
    values = np.asarray(values, float)
    flat = ", ".join(map(repr, values.ravel(order="F").tolist()))
    dims = ", ".join(map(str, values.shape or (1,)))
    return f'"{name}" <- structure(c({flat}), .Dim = c({dims}))\n'


def _read_coda(folder: Path, draws: int) -> Arrays:
    labels = (folder / "CODAindex.txt").read_text(encoding="utf-8").split()[::3]
    table = pd.read_csv(
        folder / "CODAchain1.txt", sep=r"\s+", header=None, usecols=[1], dtype=float
    )
    columns = table[1].to_numpy().reshape(len(labels), draws).T
    names = np.array([label.partition("[")[0] for label in labels])
    return {
        name: columns[:, names == name][:, 0 if name in labels else slice(None)]
        for name in dict.fromkeys(names.tolist())
    }
