"""Hypotheses about the coefficients, from text to figures. They are parsed, never evaluated."""
