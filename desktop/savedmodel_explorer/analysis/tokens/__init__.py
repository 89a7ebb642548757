"""Look tokens up in a vocabulary, and split sentences into them."""
