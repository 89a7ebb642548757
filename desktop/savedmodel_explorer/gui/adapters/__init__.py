"""Item models that translate plain answers for Qt's views."""
