"""A tab holds one of these pages."""
