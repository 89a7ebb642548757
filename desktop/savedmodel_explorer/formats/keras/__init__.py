"""These modules read Keras archives and HDF5 files."""
