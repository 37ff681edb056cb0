"""A repeated POST has no second effect, and gets the first response."""
