"""Say what changed between two documents. `compare.compare` is the way in."""
