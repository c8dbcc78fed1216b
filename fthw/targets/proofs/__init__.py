"""Proofs about an export's Verilog, for all inputs and all time."""
