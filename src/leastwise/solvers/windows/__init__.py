"""A least-squares fit for the window of every row of a sorted table."""
