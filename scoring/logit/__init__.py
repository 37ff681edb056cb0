"""Ranking hypotheses by a model's logits, for runs and for files. Only `scored_sets` needs Django."""
