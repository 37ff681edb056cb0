"""What the pages and the API for running a study share: schemes, subsets, the desk, practice, progress."""
