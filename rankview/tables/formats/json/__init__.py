"""JSON Lines and JSON arrays, whose objects are rows or whole lists."""
