"""Find a model's tokens, and the ids that it computes for them."""
