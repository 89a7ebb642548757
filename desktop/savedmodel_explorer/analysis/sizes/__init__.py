"""These modules say where the bytes on disk go."""
