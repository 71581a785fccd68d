"""Arrays that stay where PyTorch, CuPy or JAX holds them, worked on through the array API."""
