"""Say what a model is, what to send it, and what its answers mean."""
