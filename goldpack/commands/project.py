"""goldpack project"""

import argparse

from accounts.errors import Refused
from goldpack.installation import add_data_dir, opened


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    create = actions.add_parser("create", help="create a project, and print its short name")
    create.add_argument("name")
    create.add_argument("--slug", default="", help="its short name (default: follows the name)")
    create.add_argument(
        "--as", dest="admin", metavar="USER", help="its admin (default: the first site admin)"
    )
    create.add_argument("--labels", action="store_true", help="the admin labels too")
    create.set_defaults(action=_create)
    listing = actions.add_parser("list", help="list the projects")
    listing.set_defaults(action=_list)
    for each in (create, listing):
        add_data_dir(each)


def run(args: argparse.Namespace) -> None:
    with opened(args.data_dir, create=False):
        args.action(args)


def _create(args: argparse.Namespace) -> None:
    from accounts.actions.users import find_user
    from accounts.models import User
    from annotation.actions.projects import create_project

    admin = (
        find_user(args.admin) if args.admin else User.objects.filter(is_superuser=True).order_by("id").first()
    )
    if admin is None:
        raise Refused("There is no site admin yet. Run `goldpack user create NAME --site-admin` first.")
    print(create_project(admin, args.name, slug=args.slug, labels=args.labels).project.slug)


def _list(args: argparse.Namespace) -> None:
    from accounts.models import Project

    for project in Project.objects.order_by("slug"):
        print(project.slug, project.name, sep="\t")
