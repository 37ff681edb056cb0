"""Who a database command acts as."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from accounts.errors import Refused
from goldpack.installation import add_data_dir, opened

if TYPE_CHECKING:
    from accounts.models import Member


def add_actor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", help="the project's short name (not needed if there is only one)")
    parser.add_argument(
        "--as", dest="actor", metavar="USER", help="act as this member (default: its first admin)"
    )
    add_data_dir(parser)


@contextmanager
def acting(args: argparse.Namespace) -> Iterator[Member]:
    """Opens the installation, and gives the member that `add_actor`'s options name."""
    with opened(args.data_dir, create=False):
        from accounts.models import Project, Role

        projects = {project.slug: project for project in Project.objects.order_by("slug")}
        if not projects:
            raise Refused(
                "There is no project yet. Create one in the browser, or with `goldpack project create`."
            )
        project = projects.get(args.project or (next(iter(projects)) if len(projects) == 1 else ""))
        if project is None:
            raise Refused(f"Name a project with --project: {', '.join(projects)}.")
        members = project.members.filter(active=True).order_by("id")
        wanted = (
            members.filter(user__username__iexact=args.actor)
            if args.actor
            else members.filter(role=Role.ADMIN)
        )
        actor = wanted.first()
        if actor is None:
            raise Refused(f"{args.actor} is not an active member of {project.name}.")
        yield actor
