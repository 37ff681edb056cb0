"""What lets Goldpack run with nothing installed: its own PostgreSQL, and a supervisor for its processes."""
