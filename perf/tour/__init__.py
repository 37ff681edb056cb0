"""One study from start to finish, through every page, endpoint and command, with each step timed."""
