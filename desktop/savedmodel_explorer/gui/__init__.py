"""This package is the window. Nothing outside it imports Qt."""
