"""From-scratch samplers."""
