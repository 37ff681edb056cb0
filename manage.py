#!/usr/bin/env python
"""Runs the same commands as `goldpack`, and Django's own as well."""

import sys

from goldpack.cli import COMMANDS, main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    ours = not arguments or arguments[0] in COMMANDS or arguments[0].startswith("-")
    main(arguments if ours else ["django", *arguments])
