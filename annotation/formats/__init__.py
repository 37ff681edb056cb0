"""File formats and their readers. Nothing here needs Django, so the file commands use it too."""
