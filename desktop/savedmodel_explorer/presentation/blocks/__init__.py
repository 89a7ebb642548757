"""Word each answer as blocks, for the terminal and for HTML alike."""
