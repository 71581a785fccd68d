"""Solvers: from moments, or from arrays too wide for them, to coefficients."""
