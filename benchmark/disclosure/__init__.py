"""Which items of a hidden split had their gold open to evaluation tokens in some version."""
