"""Turn bytes into records, and know nothing of what a model is."""
