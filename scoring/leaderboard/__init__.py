"""Scores anyone's predictions against a release, and ranks them."""
