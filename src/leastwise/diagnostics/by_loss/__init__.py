"""The checks of Huber, MM and quantile fits, where they differ from those of least squares."""
