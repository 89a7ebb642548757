"""These modules ask one question of every model in a folder or repository."""
