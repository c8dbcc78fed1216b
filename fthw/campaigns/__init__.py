"""Running a campaign, and its results. Each level of faults has its own package here."""
