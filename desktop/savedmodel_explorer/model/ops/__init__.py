"""The ops view holds what a graph and its functions compute."""
