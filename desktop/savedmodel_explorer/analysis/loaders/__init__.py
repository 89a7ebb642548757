"""Say which loaders take a model, and with what code."""
