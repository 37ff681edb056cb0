"""Plays the demo's history through the actions that the pages call.

labels.json lists, for each subject, the first labeller's answer, then the second's, then the curator's
ruling, as far as the work has got. Each is a label id, with any note or reason after a colon.
"""

import json
from pathlib import Path

from django.db import transaction

from accounts.actions.members import add_member
from accounts.actions.users import create_user, generate_password, stand_in
from accounts.models import Member, Project, Role
from annotation.actions import adjudication, labelling, practice
from annotation.actions.editing import archive_pack
from annotation.actions.importing import import_bundle
from annotation.actions.projects import create_project, describe_project
from annotation.actions.rounds import RoundPlan, open_round
from annotation.actions.schemes import save_scheme
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.formats.presets import STRENGTH
from annotation.models import Item, Pack
from benchmark.actions.publishing import publish_now
from benchmark.options import Options
from goldpack.demo.workbench import draft_pack
from scoring.actions.runs import RunRequest, start_runs
from scoring.extra import has_scoring_extra

DATA = Path(__file__).parent
NAME = "Demo"
NOTICE = "Model-written and model-labelled"
DESCRIPTION = (
    "Four evidence packs, a draft pack and twelve hypothesis sets. The papers and discoveries are real. "
    "One language model wrote the summaries, conclusions and candidates, and played every labeller and the "
    "curator, so the agreement figures are only an illustration."
)
LOGINS = {
    "annotator": (Role.ANNOTATOR, "start here: a pack of 30 items is waiting"),
    "curator": (Role.CURATOR, "settle disputes, read the agreement, start runs"),
    "admin": (Role.ADMIN, "publish releases, invite people; site admin"),
    "annotator2": (Role.ANNOTATOR, "check hypothesis sets, or try the practice round"),
}
AFTER_THE_RELEASE = ["medical-exams", "chain-of-thought", "rna-interference", "used-cars", "deep-networks"]
MODEL = "HuggingFaceTB/SmolLM2-135M"
FOR_PRACTICE = "scaling-laws"
EXAMPLE = (
    "**Example.** “Model X beat model Y on benchmark Z” can be Moderate on a single study that measured it. "
    "“Model X is better than model Y” cannot."
)

Script = dict[str, dict[str, list[str]]]


@transaction.atomic
def create_demo(slug: str) -> list[tuple[str, str, str]]:
    passwords = {name: generate_password() for name in LOGINS}
    admin = create_project(create_user("admin", passwords["admin"], site_admin=True), NAME, slug=slug)
    describe_project(admin, name=NAME, description=DESCRIPTION, notice=NOTICE)
    for name, (role, _) in LOGINS.items():
        if role != Role.ADMIN:
            add_member(admin, create_user(name, passwords[name]), role)
    _play(admin, json.loads((DATA / "labels.json").read_bytes()))
    return [(name, passwords[name], purpose) for name, (_, purpose) in LOGINS.items()]


def _play(admin: Member, script: Script) -> None:
    project = admin.project
    curator = _model(project, "Model curator", Role.CURATOR)
    *labellers, newcomer = (_model(project, f"Model {letter}", Role.ANNOTATOR) for letter in "ABC")
    for name in ("packs.json", "hypothesis_sets.json"):
        import_bundle(curator, read_bundle(InputFile.open(DATA / name)))
    packs = {pack.key: pack for pack in project.packs.order_by("id")}
    later = [packs.pop(key) for key in AFTER_THE_RELEASE]
    held_back = [pack for pack in later if not pack.is_set]

    for pack in held_back:
        archive_pack(curator, pack, archived=True)
    open_round(curator, RoundPlan(name="Pilot subset", raters=2, size=30, seed=1))
    for pack in packs.values():
        _label(labellers, pack, script)
    _settle(curator, script)
    publish_now(admin, Options(notes="The first two packs, and the hypothesis sets."))
    if has_scoring_extra():
        start_runs(curator, RunRequest(kind="logit", configs=[{"model": MODEL, "context_free": True}]))

    _clarify_guideline(curator)
    _practise(curator, newcomer, packs[FOR_PRACTICE], script)
    for pack in held_back:
        archive_pack(curator, pack, archived=False)
    for pack in later:
        _label(labellers, pack, script)
    labelling.take_pack(newcomer, draft_pack(curator))


def _model(project: Project, name: str, role: Role) -> Member:
    return project.members.create(
        user=stand_in("model"), name=name, role=role, kind=Member.Kind.MODEL, labels=role == Role.ANNOTATOR
    )


def _label(labellers: list[Member], pack: Pack, script: Script) -> None:
    turns = min(map(len, script[pack.key].values()))
    for turn, labeller in enumerate(labellers[:turns]):
        slot = labelling.take_pack(labeller, pack)
        assert slot is not None
        for item in labelling.items_to_label(labeller, slot).select_related("pack", "subject", "scheme"):
            labelling.save_label(labeller, item, labelling.Answer(*_answer(script, item, turn)))
        labelling.hand_in(labeller, pack)


def _settle(curator: Member, script: Script) -> None:
    adjudication.accept_agreed(curator)
    for item in adjudication.disputes(curator):
        adjudication.decide(curator, item, *_answer(script, item, turn=2))


def _clarify_guideline(curator: Member) -> None:
    strength = STRENGTH.model_copy(update={"guideline": f"{STRENGTH.guideline}\n\n{EXAMPLE}"})
    save_scheme(curator, strength, version=1)


def _practise(curator: Member, learner: Member, pack: Pack, script: Script) -> None:
    """The learner answers as the second labeller did, who was overruled twice."""
    practice.offer_practice(curator, pack)
    for item, _ in practice.questions(practice.start_practice(learner, pack)):
        practice.save_practice_answer(learner, item, labelling.Answer(*_answer(script, item, turn=1)))
    practice.hand_in_practice(learner, pack)


def _answer(script: Script, item: Item, turn: int) -> tuple[str, str]:
    label, _, note = script[item.pack.key][item.subject.key][turn].partition(": ")
    return label, note
