"""Choosing protection."""
