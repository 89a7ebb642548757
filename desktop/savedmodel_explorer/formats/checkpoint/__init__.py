"""Read the index and the data files of a checkpoint."""
