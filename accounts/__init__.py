"""Users, projects, roles, tokens and the audit trail, with the plumbing that every app shares."""
