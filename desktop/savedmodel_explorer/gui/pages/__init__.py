"""What a tab can hold."""
