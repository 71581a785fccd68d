"""Many fits in a few figures. They are worked out only when they are asked for."""
