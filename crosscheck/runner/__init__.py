"""Schedules the checks' work."""
