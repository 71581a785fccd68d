"""Each variable's effect on the fitted target: its average, its direction and its form."""
