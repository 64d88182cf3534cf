"""Readers and writers of tables and draws."""

from crosscheck.files.alignment import align
from crosscheck.files.sources import as_draws, as_pair, read_draws
from crosscheck.files.writing import write_draws

__all__ = ["align", "as_draws", "as_pair", "read_draws", "write_draws"]
