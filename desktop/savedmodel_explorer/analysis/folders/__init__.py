"""Ask one question of every model in a folder or repository."""
