"""The one route from a table to a result."""
