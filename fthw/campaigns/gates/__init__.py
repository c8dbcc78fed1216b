"""Faults on the nets of generic gates."""
