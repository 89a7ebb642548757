"""These modules give each answer its forms: JSON, blocks, and rows for trees."""
