"""These modules hold the dialogs."""
