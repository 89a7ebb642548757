"""This package is the layers view: what the network is, whatever file it came from."""
