"""Brings a bundle into a project: `comparison` says what it would change, and `writing` changes it."""
