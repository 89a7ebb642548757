"""These modules find, measure, slice and export stored values."""
