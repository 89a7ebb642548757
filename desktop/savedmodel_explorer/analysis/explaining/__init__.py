"""Find the cause of a pasted error in a model."""
