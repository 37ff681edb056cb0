"""One function per state change: it checks permission, opens the transaction and writes the audit event."""
