"""The commands, with a file for each. They never import Qt."""
