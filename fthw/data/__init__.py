"""Reading tables, arrays and time series into a `Dataset`."""
