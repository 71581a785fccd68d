"""Whether a coefficient differs between groups that were fitted apart, and by how much."""
