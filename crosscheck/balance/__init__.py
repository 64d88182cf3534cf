"""Detailed balance of a kernel's blocks, measured by scripting their random numbers."""
