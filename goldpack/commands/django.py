"""`goldpack django`: Django's own management commands, on the installation's database."""

import argparse

from goldpack.installation import add_data_dir, opened

WORK_ON_ANY_SCHEMA = {"check", "dbshell", "help", "makemigrations", "migrate", "showmigrations", "sqlmigrate"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_dir(parser)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the command and its arguments")


def run(args: argparse.Namespace) -> None:
    from django.core.management import execute_from_command_line

    # --data-dir may also follow the command, as it does everywhere else.
    ours = argparse.ArgumentParser(prog="goldpack django", add_help=False, allow_abbrev=False)
    add_data_dir(ours)
    args, arguments = ours.parse_known_args(args.arguments or ["help"], args)
    with opened(args.data_dir, check_schema=WORK_ON_ANY_SCHEMA.isdisjoint(arguments[:1])):
        execute_from_command_line(["goldpack django", *arguments])
