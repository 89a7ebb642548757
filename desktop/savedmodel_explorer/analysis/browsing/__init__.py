"""Name things, find them, and say what points at them."""
