"""Build the network: one tree of layers, over a flow or over a Keras configuration."""
