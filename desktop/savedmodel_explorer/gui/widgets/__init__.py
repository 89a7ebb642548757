"""These views know nothing of the page that they are on."""
