"""These modules say what a network is."""
