"""Who may do what, and the record of what they did."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models
from django.db.models.functions import Lower, Now

from accounts.errors import Forbidden


class Users(UserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> User:
        return self.get(username__iexact=username)


class User(AbstractUser):
    """`is_superuser` marks a site admin, who creates projects but sees only those they belong to."""

    objects: ClassVar[Users] = Users()

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="username_ignores_case")]

    def require_site_admin(self) -> None:
        if not self.is_superuser:
            raise Forbidden("Only a site admin can do this.")


class Project(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    notice = models.CharField(
        max_length=500, blank=True, help_text="Shown on every page of the project, and kept in its releases."
    )
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    ANNOTATOR = "annotator"
    CURATOR = "curator"
    ADMIN = "admin"
    EVALUATOR = "evaluator", "Evaluation token"


Access = Set[str]

ADMINS: Access = frozenset({Role.ADMIN})
CURATORS: Access = ADMINS | {Role.CURATOR}
PEOPLE: Access = CURATORS | {Role.ANNOTATOR}
EVALUATORS: Access = CURATORS | {Role.EVALUATOR}
MEMBERS: Access = PEOPLE | EVALUATORS


class Member(models.Model):
    """A user in a project. Every action takes one as its actor. Members are deactivated, never deleted."""

    class Kind(models.TextChoices):
        PERSON = "person"
        MODEL = "model"
        IMPORTED = "imported", "Named in an imported file"

    project = models.ForeignKey(Project, models.PROTECT, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    name = models.CharField(max_length=200)
    role = models.CharField(max_length=20, choices=Role)
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.PERSON)
    labels = models.BooleanField(default=False, help_text="Is handed packs, and is kept blind to them.")
    active = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="one_membership"),
            models.CheckConstraint(
                condition=~models.Q(role=Role.ANNOTATOR, labels=False), name="annotators_label"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_admin(self) -> bool:
        return self.role in ADMINS

    @property
    def is_curator(self) -> bool:
        return self.role in CURATORS

    def require(self, access: Access) -> None:
        if not self.active or self.role not in access:
            roles = " or ".join(role.label.lower() for role in Role if role in access)
            raise Forbidden(f"This needs the role of {roles} in {self.project.name}.")

    def record(self, action: str, target: object = "", **details: Any) -> None:
        """Writes the audit event, inside the caller's transaction. Never put a label's value in it."""
        Event.objects.create(
            project_id=self.project_id,
            user_id=self.user_id,
            action=action,
            target=str(target),
            details=details,
        )


class Event(models.Model):
    """The audit trail. The database refuses to change or delete a row."""

    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="events", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, null=True, db_index=False)
    action = models.CharField(max_length=60)
    target = models.TextField(blank=True)
    details = models.JSONField(default=dict)
    at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["project", "-id"], name="events_of_project")]

    def save(self, **options: Any) -> None:
        super().save(**options)
        if (event_ids := _collected_event_ids.get()) is not None:
            event_ids.append(self.pk)


_collected_event_ids: ContextVar[list[int] | None] = ContextVar("collected_event_ids", default=None)


@contextmanager
def collect_event_ids() -> Iterator[list[int]]:
    """Yield a list that receives the id of each event saved in the block, even if it is then rolled back."""
    event_ids: list[int] = []
    with _collected_event_ids.set(event_ids):
        yield event_ids


class Secret(models.Model):
    """Something that a bearer presents. Only its hash is kept."""

    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class OwnedSecret(Secret):
    """Suspended when its `owner` loses the right to create it, until an admin takes it over."""

    owner = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    suspended_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Token(OwnedSecret):
    """An API token. It acts as its member, in that one project. Only an evaluation token has an owner."""

    member = models.ForeignKey(Member, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)


class Invitation(OwnedSecret):
    """A link that admits one person to a project."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="invitations")
    role = models.CharField(max_length=20, choices=Role)
    labels = models.BooleanField()
    note = models.CharField(max_length=200, blank=True)
    accepted_by = models.ForeignKey(Member, models.PROTECT, null=True)


class ResetLink(Secret):
    """A password reset link. A trigger revokes it when `creator` stops being an active site admin."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    creator = models.ForeignKey(User, models.PROTECT, related_name="+")


class LoginAttempt(models.Model):
    """A recent try at a name's password that has not been followed by a successful one."""

    username = models.CharField(max_length=150, db_index=True)
    at = models.DateTimeField(db_default=Now(), db_index=True)


class IdempotencyRecord(models.Model):
    """The response to a POST that took effect. It commits in the same transaction as the effect."""

    key_digest = models.CharField(max_length=64, primary_key=True)
    request_digest = models.CharField(max_length=64)
    encrypted_response = models.BinaryField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)


class Worker(models.Model):
    """A worker's last sign of life."""

    name = models.CharField(max_length=300, primary_key=True)
    queues = models.JSONField()
    seen_at = models.DateTimeField()
