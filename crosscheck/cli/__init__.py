"""The crosscheck command."""
