"""Makes up a pump's 12-bit readings: two files to train on, and what the ADC will see."""

import numpy as np

random = np.random.default_rng(0)


def readings(rows, wear):
    """Pressure follows speed. A leak, in one row of twenty, lowers it, and so does wear."""
    speed, leaks = random.uniform(1000, 3000, rows), np.arange(rows) % 20 == 19
    pressure = 900 + 0.8 * speed - wear - 400 * leaks + random.normal(0, 25, rows)
    heat = 1500 + 0.1 * speed + random.normal(0, 25, rows)
    return np.c_[speed, pressure, heat].round().astype(int), leaks


for name, wear in (("new", 0), ("worn", 400)):
    counts, leaks = readings(2000, wear)
    table = np.c_[counts, np.where(leaks, "leak", "quiet")]
    np.savetxt(f"{name}.csv", table, "%s", ",", header="speed,pressure,heat,state", comments="")

shifts = [readings(200, wear)[0] for wear in (0, 400, 400)]
np.savetxt("adc.txt", np.vstack(shifts), "%d")
