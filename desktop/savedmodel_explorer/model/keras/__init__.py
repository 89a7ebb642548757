"""Read what Keras configurations mean, in Keras 1, 2 and 3."""
