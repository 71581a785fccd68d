"""Two-stage least squares, for a formula with instruments."""
