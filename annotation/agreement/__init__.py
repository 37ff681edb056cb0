"""Agreement in a project and in uploaded tables: the report, its pages and its API."""
