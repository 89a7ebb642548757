"""Views that know nothing of the page that they are on."""
