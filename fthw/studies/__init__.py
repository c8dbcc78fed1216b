"""Questions built on campaigns: sweeps, worst cases, test vectors, comparisons, certificates."""
