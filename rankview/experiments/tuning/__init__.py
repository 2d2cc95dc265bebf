"""`tune`: a search for better settings, and an honest measure of what they gain."""
