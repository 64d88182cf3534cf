"""Turns results into pages and files; never runs a check."""
