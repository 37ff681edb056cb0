"""Chat models reached over HTTP, each through its official SDK."""
