"""Faults on a design's words, which are what the fault port reaches."""
