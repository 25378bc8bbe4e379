"""Generated boards for `serve --demo`."""
