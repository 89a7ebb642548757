"""Give each answer its forms: JSON, blocks, and rows for trees."""
