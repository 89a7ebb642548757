"""These modules read the index and the data files of a checkpoint."""
