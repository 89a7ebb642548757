"""Say where the bytes on disk go."""
