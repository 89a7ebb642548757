"""Find which model lies behind a path, and which files are its own."""
