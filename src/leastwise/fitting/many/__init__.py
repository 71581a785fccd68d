"""A fit for every group, or for every window."""
