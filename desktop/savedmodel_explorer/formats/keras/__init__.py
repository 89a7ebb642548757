"""Read Keras archives and HDF5 files."""
