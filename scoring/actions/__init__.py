"""One function per change of state."""
