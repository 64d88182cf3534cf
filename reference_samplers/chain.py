"""What a sampler returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Chain:
    """One chain, without its warm-up."""

    draws: dict[str, np.ndarray]
    """Each variable's draws, with shape (draws, ...)."""
    acceptance: dict[str, float]
    """Each block's acceptance rate. Exact draws and slice moves count as accepted."""

    def summary(self) -> pd.DataFrame:
        """Mean, sd, median and 95% interval, a row for each scalar."""
        import pandas as pd

        columns = {
            f"{name}{list(index) if index else ''}": values[:, *index]
            for name, values in self.draws.items()
            for index in np.ndindex(values.shape[1:])
        }
        table = pd.DataFrame(columns).describe(percentiles=[0.025, 0.5, 0.975]).T
        return table[["mean", "std", "2.5%", "50%", "97.5%"]].rename(columns={"std": "sd"})
