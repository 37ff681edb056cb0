"""Runs on workers, and their reports."""
