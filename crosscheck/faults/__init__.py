"""Planted faults, and the studies that measure how often each check catches them."""
