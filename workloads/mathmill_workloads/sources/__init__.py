"""Lists an import's source, pins each file, and later reads exactly what was pinned."""
