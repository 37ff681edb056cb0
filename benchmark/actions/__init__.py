"""One function for each change to releases."""
