"""Find, measure, slice and export stored values."""
