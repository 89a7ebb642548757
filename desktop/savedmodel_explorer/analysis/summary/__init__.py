"""Say what a network is."""
