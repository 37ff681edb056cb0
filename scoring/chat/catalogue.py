"""The endpoints and prompts that a run can name."""

from collections.abc import Collection

from accounts.errors import Refused
from scoring.chat.prompts import Family, Template
from scoring.models.chat import Endpoint, PromptVersion


def find_endpoint(name: str) -> Endpoint:
    endpoint = Endpoint.objects.filter(name=name).first()
    if endpoint is None:
        known = ", ".join(
            Endpoint.objects.filter(retired=False).order_by("name").values_list("name", flat=True)
        )
        advice = f"Choose from {known}." if known else "A site admin can register one."
        raise Refused(f"There is no endpoint called {name!r}. {advice}")
    return endpoint


def listed_prompts(project_id: int, families: Collection[Family]) -> list[PromptVersion]:
    """The built-in versions, as unsaved rows with no author, and then the project's own."""
    builtin = [
        PromptVersion(family=family.name, version=version, text=text)
        for family in families
        for version, text in family.versions.items()
    ]
    own = PromptVersion.objects.filter(project=project_id, family__in=[family.name for family in families])
    return [*builtin, *own.select_related("author").order_by("pk")]


def versions_of(project_id: int, family: Family) -> list[str]:
    return [each.version for each in listed_prompts(project_id, [family])]


def find_template(project_id: int, family: Family, version: str) -> Template:
    """An empty version is the family's default."""
    own = PromptVersion.objects.filter(project=project_id, family=family.name, version=version).first()
    if own:
        return Template(family=family.name, version=version, text=own.text)
    if version and version not in family.versions:
        known = ", ".join(versions_of(project_id, family))
        raise Refused(f"The prompt {family.name} has no version {version!r}. Choose from {known}.")
    return family.builtin(version)
