"""The panels of a document's page. One selection drives them all."""
