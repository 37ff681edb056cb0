"""CalBrief, its diagnostic and plain strength judging. Only `kind` and `finished` need Django."""
