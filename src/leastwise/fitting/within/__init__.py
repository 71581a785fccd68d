"""What absorbed effects add to the pipeline: evaluation, checks, clusters and privacy."""
