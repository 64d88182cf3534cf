"""JAGS on a dose-response model, checked through its CODA files. Needs `jags` on PATH.

python examples/jags_bioassay.py coda
crosscheck draws coda --model examples/jags_bioassay.py:model
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pymc as pm

DOSE, ANIMALS, DEATHS = [-1.0, -0.5, 0.0, 0.5, 1.0], 8, [1, 2, 5, 6, 8]
CHAINS, WARMUP, DRAWS = 4, 1_000, 25_000

with pm.Model() as model:
    beta = pm.Normal("beta", 0, 2, shape=2)
    pm.Binomial("deaths", ANIMALS, logit_p=beta[0] + beta[1] * np.array(DOSE), observed=DEATHS)

# JAGS counts from 1, and its dnorm takes a precision where PyMC's Normal takes an sd.
JAGS_MODEL = """
model {
  for (j in 1:2) { beta[j] ~ dnorm(0, 1 / 2^2) }
  for (i in 1:length(dose)) { deaths[i] ~ dbin(ilogit(beta[1] + beta[2] * dose[i]), animals) }
}
"""


def run_jags(out):
    """Writes CODAindex.txt and a CODAchain file for each chain in the folder `out`."""
    data = {"dose": DOSE, "deaths": DEATHS, "animals": [ANIMALS]}
    files = {
        "model.bug": JAGS_MODEL,
        "data.R": "".join(f"{name} <- c({str(values)[1:-1]})\n" for name, values in data.items()),
    }
    script = ['model in "model.bug"', 'data in "data.R"', f"compile, nchains({CHAINS})"]
    for chain in range(1, CHAINS + 1):
        files[f"{chain}.R"] = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {chain}\n'
        script.append(f'parameters in "{chain}.R", chain({chain})')
    script += ["initialize", f"update {WARMUP}", "monitor beta", f"update {DRAWS}", "coda *"]
    files["script"] = "\n".join([*script, "exit\n"])

    Path(out).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        subprocess.run(["jags", "script"], cwd=folder, check=True)
        for file in Path(folder).glob("CODA*.txt"):
            Path(out, file.name).write_bytes(file.read_bytes())


if __name__ == "__main__":
    run_jags(sys.argv[1] if len(sys.argv) > 1 else "coda")
