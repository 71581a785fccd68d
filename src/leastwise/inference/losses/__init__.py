"""The estimating equations of Huber, MM and quantile fits."""
