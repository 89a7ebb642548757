"""The parts of a document's page. One selection drives them all."""
