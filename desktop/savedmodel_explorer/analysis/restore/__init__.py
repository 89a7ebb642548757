"""Say what a restore would do. `explain.explain` is the way in."""
