"""Base classes of the HTTP API. Its views only parse input, call a service and render the result."""
