"""Checks on a pack before a person signs it: `rules` works without Django, and `checks` feeds it."""
