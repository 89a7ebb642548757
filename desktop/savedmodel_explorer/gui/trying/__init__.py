"""These are the parts of the Try panel."""
