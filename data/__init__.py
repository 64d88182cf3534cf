"""The built-in data sets; installed as ``crosscheck_data``."""
