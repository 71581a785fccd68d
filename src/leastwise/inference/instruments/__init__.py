"""What follows two-stage least squares: its estimating equations, and its tests."""
