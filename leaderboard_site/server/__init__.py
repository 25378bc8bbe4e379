"""A web process: one event loop that receives every request, and thread pools that run Django."""
