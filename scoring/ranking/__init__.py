"""Reports on any systems that ranked hypothesis sets: logit scorers, judges and submissions alike."""
