"""Formats, networks, the model file and errors."""
