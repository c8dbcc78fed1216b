"""The folded datapath: weights in memory, and a few lanes shared by all neurons and layers.

    control ─► weights, biases ─► lanes ─► drain ─► activation ─► m_axis
                                    ▲                │    ▲
                                    └────── x ───────┘  s_axis

A step leaves the control in cycle 0, is read from memory in cycle 1, is picked by layer in cycle 2,
reaches the multipliers in cycle 3, and shows in the accumulators in `Schedule.summed`.
"""
