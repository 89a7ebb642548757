"""These panels make up a document's page. One selection drives them all."""
