"""Bytes to records, one file per format, and finding the model behind a path."""
