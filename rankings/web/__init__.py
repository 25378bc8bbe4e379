"""Base classes of the API, the admin and the pages. They name no feature."""
