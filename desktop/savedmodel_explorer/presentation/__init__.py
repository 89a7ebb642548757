"""Answers as HTML, shared by the window and the report."""
