"""Average effects, adjusted means and their contrasts: each is a row times the coefficients."""
