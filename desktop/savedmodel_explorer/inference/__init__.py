"""Compute what a model answers, in NumPy. Nothing from the file is ever executed."""
