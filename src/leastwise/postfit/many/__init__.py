"""Predictions from many fits: each row takes the fit of its own group."""
