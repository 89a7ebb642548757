"""The commands, one file each. They never import Qt."""
