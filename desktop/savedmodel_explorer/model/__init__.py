"""The Document, with its three views: objects, flow and network."""
