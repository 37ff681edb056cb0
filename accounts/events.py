"""Reading the audit trail."""

from django.db.models import QuerySet

from accounts.models import Event, Project

# How the pages word each action. The API gives the key.
ACTIONS = {
    "draft.accept": "Accepted a draft",
    "draft.reject": "Rejected a draft",
    "endpoint.change": "Changed a chat model",
    "endpoint.register": "Registered a chat model",
    "endpoint.test": "Tested a chat model",
    "gap.accepted": "Accepted a proposed gap",
    "gap.declined": "Declined a proposed gap",
    "gap.propose": "Proposed a gap",
    "import": "Imported a file",
    "invitation.accept": "Accepted an invitation",
    "invitation.create": "Made an invitation",
    "invitation.revoke": "Withdrew an invitation",
    "item.decide": "Settled an item",
    "items.accept": "Accepted labels as gold",
    "library.import": "Imported a bibliography",
    "library.remove": "Removed a paper",
    "library.save": "Saved a paper",
    "library.shortlist": "Shortlisted papers",
    "library.unlist": "Took papers off the shortlist",
    "member.add": "Added a member",
    "member.change": "Changed a member",
    "member.reveal": "Revealed hidden labels",
    "pack.archive": "Archived",
    "pack.create": "Created",
    "pack.edit": "Edited",
    "pack.hand_in": "Handed in",
    "pack.restore": "Restored",
    "pack.sign": "Signed",
    "pack.take_back": "Took back",
    "pdf.attach": "Attached a PDF",
    "pdf.remove": "Removed a PDF",
    "practice.hand_in": "Finished practising",
    "practice.offer": "Offered for practice",
    "practice.start": "Started practising",
    "practice.withdraw": "Withdrew from practice",
    "project.create": "Created the project",
    "project.describe": "Changed the settings",
    "prompt.add": "Added a prompt version",
    "release.cancel": "Cancelled publishing",
    "release.publish": "Published a release",
    "release.request": "Started publishing",
    "release.withdraw": "Withdrew a release",
    "round.close": "Closed a round",
    "round.open": "Opened a round",
    "round.reopen": "Reopened a round",
    "run.cancel": "Cancelled a run",
    "run.resume": "Resumed a run",
    "run.resummarise": "Summarised a run again",
    "run.retry": "Retried a run's errors",
    "run.start": "Started a run",
    "scheme.save": "Saved a scheme",
    "scheme.switch": "Switched a scheme on or off",
    "token.create": "Created a token",
    "token.revoke": "Revoked a token",
    "user.create": "Got an account",
    "user.password": "Got a new password",
    "user.reset_link": "Made a reset link",
}


def trail(project: Project | None) -> QuerySet[Event]:
    """Newest first. Events of accounts and chat models belong to no project."""
    return Event.objects.filter(project=project).select_related("user").order_by("-id")
