"""From typed columns to a model matrix."""
