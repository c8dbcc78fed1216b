"""A netlist, and a simulator that runs hundreds of faulty copies of it at once."""
