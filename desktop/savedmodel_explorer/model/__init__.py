"""The Document lives here, with its three views: objects, ops and layers."""
