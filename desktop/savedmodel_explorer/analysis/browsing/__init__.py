"""These modules name things, find them, and say what points at them."""
