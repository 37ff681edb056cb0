"""Releases: the file format, publishing, and what is derived from a release."""
