"""Many small least-squares fits at once, from stacks of moments."""
