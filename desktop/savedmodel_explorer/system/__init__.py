"""What belongs to the computer rather than to a model: settings and desktop integration."""
