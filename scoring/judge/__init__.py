"""The hypothesis judge: a chat model sees all candidates at once, and names its top five."""
