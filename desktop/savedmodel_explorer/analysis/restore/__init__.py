"""What restoring a checkpoint into a program would do. `explain.explain` is the way in."""
