"""These item models translate plain answers for Qt's views."""
