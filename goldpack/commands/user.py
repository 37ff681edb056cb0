"""goldpack user"""

import argparse
import sys

from accounts.errors import Refused
from goldpack.commands.acting import acting, add_actor
from goldpack.installation import add_data_dir, opened


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    create = actions.add_parser("create", help="create an account, and print its password")
    create.add_argument("--site-admin", action="store_true", help="may create projects and endpoints")
    create.set_defaults(action=_create)
    password = actions.add_parser("password", help="give an account a new password, and print it")
    password.set_defaults(action=_password)
    for each in (create, password):
        each.add_argument("name")
        each.add_argument("--password-stdin", action="store_true", help="read the password instead")
        add_data_dir(each)

    add = actions.add_parser("add", help="add an account to a project")
    add.add_argument("name")
    add.add_argument("--role", choices=["annotator", "curator", "admin"], default="annotator")
    add.add_argument("--labels", action="store_true", help="a curator or admin who labels too")
    add.set_defaults(action=_add)
    token = actions.add_parser("token", help="print a new API token of the member that --as names")
    token.add_argument("--name", default="command line", help="what the token is for")
    token.add_argument("--evaluation", action="store_true", help="reaches releases and runs only")
    token.add_argument("--days", type=int, default=90, help="until it expires (default: %(default)s)")
    token.set_defaults(action=_token)
    listing = actions.add_parser("list", help="list a project's team")
    listing.set_defaults(action=_list)
    credentials = actions.add_parser("credentials", help="list evaluation tokens and open invitations")
    credentials.set_defaults(action=_list_credentials)
    take_over = actions.add_parser("take-over", help="make the admin that --as names a credential's owner")
    take_over.add_argument("kind", choices=["token", "invitation"])
    take_over.add_argument("id", type=int, help="as `goldpack user credentials` lists it")
    take_over.set_defaults(action=_take_over_credential)
    for each in (add, token, listing, credentials, take_over):
        add_actor(each)


def run(args: argparse.Namespace) -> None:
    args.action(args)


def _create(args: argparse.Namespace) -> None:
    with opened(args.data_dir):
        from accounts.actions.users import create_user

        password = _chosen_password(args)
        create_user(args.name, password, site_admin=args.site_admin)
    _tell(args, f"Created {args.name}.", password)


def _password(args: argparse.Namespace) -> None:
    with opened(args.data_dir, create=False):
        from accounts.actions.users import find_user, set_password

        password = _chosen_password(args)
        set_password(find_user(args.name), password)
    _tell(args, f"Changed the password of {args.name}.", password)


def _chosen_password(args: argparse.Namespace) -> str:
    from accounts.actions.users import generate_password

    return sys.stdin.readline().rstrip("\r\n") if args.password_stdin else generate_password()


def _tell(args: argparse.Namespace, news: str, password: str) -> None:
    print(news, file=sys.stderr)
    if not args.password_stdin:
        print(password)


def _add(args: argparse.Namespace) -> None:
    with acting(args) as actor:
        from accounts.actions.members import add_member
        from accounts.actions.users import find_user

        member = add_member(actor, find_user(args.name), args.role, labels=args.labels)
        print(f"{member} is now {member.role} in {actor.project}.")


def _token(args: argparse.Namespace) -> None:
    with acting(args) as actor:
        from accounts.actions.tokens import create_token

        print(create_token(actor, args.name, evaluation=args.evaluation, days=args.days)[1])


def _list(args: argparse.Namespace) -> None:
    with acting(args) as actor:
        from accounts.actions.members import team_of

        for member in team_of(actor.project):
            print(member, member.role, "active" if member.active else "deactivated", sep="\t")


def _list_credentials(args: argparse.Namespace) -> None:
    with acting(args) as actor:
        from accounts.actions.credentials import get_open_invitations
        from accounts.actions.tokens import tokens_of
        from accounts.models import ADMINS, OwnedSecret, Role

        def print_row(kind: str, credential: OwnedSecret, name: str) -> None:
            state = "suspended" if credential.suspended_at else "active"
            print(kind, credential.pk, name, credential.owner or "unknown", state, sep="\t")

        actor.require(ADMINS)
        for token in tokens_of(actor).filter(member__role=Role.EVALUATOR):
            print_row("token", token, token.name)
        for invitation in get_open_invitations().filter(project=actor.project).select_related("owner"):
            print_row("invitation", invitation, invitation.note)


def _take_over_credential(args: argparse.Namespace) -> None:
    with acting(args) as actor:
        from accounts.actions.credentials import take_over_invitation, take_over_token
        from accounts.actions.tokens import tokens_of
        from accounts.models import ADMINS

        actor.require(ADMINS)
        if args.kind == "token" and (token := tokens_of(actor).filter(pk=args.id).first()):
            take_over_token(actor, token)
        elif args.kind == "invitation" and (
            invitation := actor.project.invitations.filter(pk=args.id).first()
        ):
            take_over_invitation(actor, invitation)
        else:
            raise Refused(
                f"{actor.project} has no {args.kind} with id {args.id}. See `goldpack user credentials`."
            )
        print(f"{actor} now owns {args.kind} {args.id}.")
