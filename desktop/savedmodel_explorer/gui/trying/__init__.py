"""The parts of the Try panel."""
