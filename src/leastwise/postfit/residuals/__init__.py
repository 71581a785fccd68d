"""Each row's residual and, if the row trained the model, its leverage and influence."""
