"""How a Huber, MM or quantile fit is looked at and checked."""
