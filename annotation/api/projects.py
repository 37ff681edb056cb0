"""Projects, their teams and invitations."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path, reverse
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.actions.credentials import get_open_invitations, take_over_invitation
from accounts.actions.members import invite, revoke_invitation, team_of
from accounts.api.base import Detail, Listing, ProjectView, parsed, require_login
from accounts.forms import PERSON_ROLES
from accounts.models import ADMINS, CURATORS, MEMBERS, Invitation, Member, Project, Token, User
from accounts.web import public_link
from annotation.actions.projects import create_project, describe_project, get_project_revision
from annotation.actions.team import change_member, get_member_revision
from annotation.bulk.jobs import finish_jobs


def _build_revision_field() -> serializers.CharField:
    help_text = "The revision that you read. If the stored one differs, the answer is 409."
    return serializers.CharField(required=False, write_only=True, help_text=help_text)


class ProjectSerializer(serializers.ModelSerializer[Member]):
    slug = serializers.CharField(source="project.slug")
    name = serializers.CharField(source="project.name")
    description = serializers.CharField(source="project.description")
    notice = serializers.CharField(source="project.notice")
    revision = serializers.SerializerMethodField()

    class Meta:
        model = Member
        fields = ["slug", "name", "description", "notice", "role", "labels", "revision"]

    def get_revision(self, member: Member) -> str:
        return get_project_revision(member.project)


class NewProjectSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=200)
    slug = serializers.SlugField(max_length=50, required=False)
    description = serializers.CharField(allow_blank=True, required=False)
    labels = serializers.BooleanField(default=False, help_text="Whether you will label too.")


class ProjectSettingsSerializer(serializers.ModelSerializer[Project]):
    revision = _build_revision_field()

    class Meta:
        model = Project
        fields = ["name", "description", "notice", "revision"]


class MemberSerializer(serializers.ModelSerializer[Member]):
    revision = serializers.SerializerMethodField()

    class Meta:
        model = Member
        fields = ["id", "name", "kind", "role", "labels", "active", "revision"]

    def get_revision(self, member: Member) -> str:
        return get_member_revision(member)


class MemberChangeSerializer(serializers.Serializer[Any]):
    role = serializers.ChoiceField(PERSON_ROLES)
    labels = serializers.BooleanField()
    active = serializers.BooleanField()
    revision = _build_revision_field()


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    role = serializers.ChoiceField(PERSON_ROLES)
    labels = serializers.BooleanField(default=False)

    class Meta:
        model = Invitation
        fields = ["id", "role", "labels", "note", "expires_at", "owner", "suspended_at"]
        read_only_fields = ["expires_at", "owner", "suspended_at"]


class IssuedInvitationSerializer(serializers.Serializer[Any]):
    invitation = InvitationSerializer()
    link = serializers.URLField()


class Projects(generics.ListAPIView[Member]):
    """Your projects, with your role in each. A token sees its own."""

    serializer_class = ProjectSerializer

    def get_queryset(self) -> QuerySet[Member]:
        members = Member.objects.filter(user=self.request.user.pk or 0, active=True)
        if isinstance(self.request.auth, Token):
            members = members.filter(pk=self.request.auth.member_id)
        return members.select_related("project").order_by("project__slug")

    @extend_schema(request=NewProjectSerializer, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        """Creates a project. For site admins who are logged in."""
        require_login(request, "create a project")
        assert isinstance(request.user, User)
        admin = create_project(request.user, **parsed(NewProjectSerializer, request.data))
        return Response(ProjectSerializer(admin).data, 201)


class OneProject(Detail[Member]):
    """The project, with your role in it."""

    access = {"GET": MEMBERS, "PUT": ADMINS}
    serializer_class = ProjectSerializer

    def get_object(self) -> Member:
        return self.actor

    @extend_schema(request=ProjectSettingsSerializer)
    def put(self, request: Request, project: str) -> Response:
        """A description or notice that is left out stays as it is."""
        describe_project(self.actor, **parsed(ProjectSettingsSerializer, request.data))
        return self.get(request)


class Members(Listing[Member]):
    """The people in the project."""

    access = {"GET": CURATORS}
    serializer_class = MemberSerializer

    def get_queryset(self) -> QuerySet[Member]:
        return team_of(self.actor.project)


class OneMember(ProjectView[Member]):
    access = {"PUT": ADMINS}
    serializer_class = MemberSerializer

    def get_queryset(self) -> QuerySet[Member]:
        return team_of(self.actor.project)

    @extend_schema(request=MemberChangeSerializer)
    def put(self, request: Request, project: str, pk: int) -> Response:
        """Changes a role, or deactivates someone. Their labels stay."""
        member = change_member(self.actor, self.get_object(), **parsed(MemberChangeSerializer, request.data))
        finish_jobs(self.actor.project)
        return Response(MemberSerializer(member).data)


class Invitations(Listing[Invitation]):
    """The open invitations. One with `suspended_at` does not work until an admin takes it over."""

    access = {"GET": ADMINS, "POST": ADMINS}
    serializer_class = InvitationSerializer

    def get_queryset(self) -> QuerySet[Invitation]:
        return get_open_invitations().filter(project=self.actor.project)

    @extend_schema(responses={201: IssuedInvitationSerializer})
    def post(self, request: Request, project: str) -> Response:
        """Creates a link that admits one person."""
        invitation, secret = invite(self.actor, **parsed(InvitationSerializer, request.data))
        link = public_link(request, reverse("join", args=[secret]))
        return Response(IssuedInvitationSerializer({"invitation": invitation, "link": link}).data, 201)


class OneInvitation(ProjectView[Invitation]):
    access = {"DELETE": ADMINS}
    serializer_class = InvitationSerializer

    def get_queryset(self) -> QuerySet[Invitation]:
        return self.actor.project.invitations.all()

    def delete(self, request: Request, project: str, pk: int) -> Response:
        """Withdraws the invitation."""
        revoke_invitation(self.actor, self.get_object())
        return Response(status=204)


class InvitationTakeover(ProjectView[Invitation]):
    access = {"POST": ADMINS}
    serializer_class = InvitationSerializer

    def get_queryset(self) -> QuerySet[Invitation]:
        return self.actor.project.invitations.all()

    @extend_schema(request=None)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Makes you the owner of the invitation, and ends its suspension. Its link stays the same."""
        invitation = self.get_object()
        take_over_invitation(self.actor, invitation)
        return Response(InvitationSerializer(invitation).data)


site_urlpatterns = [path("projects/", Projects.as_view())]
urlpatterns = [
    path("", OneProject.as_view(), name="api-project"),
    path("members/", Members.as_view()),
    path("members/<int:pk>/", OneMember.as_view()),
    path("invitations/", Invitations.as_view()),
    path("invitations/<int:pk>/", OneInvitation.as_view()),
    path("invitations/<int:pk>/take-over/", InvitationTakeover.as_view()),
]
