"""These modules say which loaders take a model, and with what code."""
