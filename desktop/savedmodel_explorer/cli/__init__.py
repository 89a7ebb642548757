"""Each command has a file here. They never import Qt."""
