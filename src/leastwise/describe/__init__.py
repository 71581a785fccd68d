"""A table described before any model: `explore`'s work."""
