"""What the end-to-end tests share. It needs only pytest, msgpack and NumPy."""
