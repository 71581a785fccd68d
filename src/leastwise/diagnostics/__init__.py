"""The checks on a fit. Each file holds one: its statistic, its threshold and its message."""
