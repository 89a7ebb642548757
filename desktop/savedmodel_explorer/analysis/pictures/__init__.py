"""Graphs as boxes and arrows, and where to put them. Drawing is left to the window."""
