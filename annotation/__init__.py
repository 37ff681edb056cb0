"""Packs and hypothesis sets: import, labelling, agreement, adjudication and verification."""
