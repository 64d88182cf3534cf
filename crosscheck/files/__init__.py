"""Readers and writers of tables and draws."""
