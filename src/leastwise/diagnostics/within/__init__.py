"""What the checks need to be right about a model with absorbed effects."""
