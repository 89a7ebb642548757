"""These modules word each answer as blocks, for the terminal and for HTML alike."""
