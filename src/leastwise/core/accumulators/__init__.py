"""Ways to sum a block's cross-products: with NumPy alone, or compiled."""
