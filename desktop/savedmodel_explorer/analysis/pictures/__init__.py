"""Turn graphs into placed boxes and arrows. Drawing is left to the window."""
