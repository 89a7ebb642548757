"""Say what a release of Keras objects to in a model."""
