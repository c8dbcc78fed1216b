"""Flips in the bits of an iCE40's bitstream."""
