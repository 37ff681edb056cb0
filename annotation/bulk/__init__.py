"""Changes to many packs, applied in short transactions so that labelling continues."""
