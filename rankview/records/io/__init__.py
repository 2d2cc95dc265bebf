"""Reading and writing record files: compression, framing, decoding and encoding."""
