"""Hold the settings, and fit the program into each desktop."""
