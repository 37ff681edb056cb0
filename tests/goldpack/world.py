"""A project that holds one of everything, with markup in every text that a person or a model writes."""

import copy
from itertools import count
from urllib.parse import quote

from accounts.actions.members import invite
from accounts.actions.tokens import create_token
from annotation.actions import adjudication, editing, labelling, library, pdfs, practice, schemes
from annotation.actions.projects import describe_project
from annotation.actions.rounds import RoundPlan, open_round
from annotation.actions.team import change_member
from annotation.actions.verification import sign_pack
from annotation.bulk.jobs import build_job
from annotation.formats.content import Heading, SchemeRecord
from annotation.formats.files import InputFile
from annotation.library.identity import Citation
from annotation.verification.checks import checklist
from benchmark.actions.publishing import publish_now, request_release, withdraw_release
from benchmark.options import Options
from scoring.actions.prompts import NewPrompt, add_prompt
from scoring.actions.runs import RunRequest, start_runs
from tests.fixtures.pdfs import pdf
from tests.fixtures.providers import error, fitting

# For a spreadsheet, HTML, Markdown, LaTeX and templates.
MARKUP = r"""=1+1 "'></title></textarea><x-y z=1> [z](javascript:z) \input{z} $&% {{7*7}} é中"""
PDF = InputFile(f"{MARKUP}.pdf", pdf([MARKUP.encode("ascii", "ignore").decode()]))
_numbers = count()


def marked():
    return f"{MARKUP} {next(_numbers)}"


def texts(names):
    return {name: marked() for name in names.split()}


def citation():
    return texts("title venue doi abstract") | {"authors": [marked()], "url": "javascript:z"}


def heading(key):
    return texts("question title discipline origin") | {"id": key, "details": {marked(): marked()}}


def pack(key, gold=False):
    paper, strengths = citation(), ["moderate", "weak"]
    passage = {"paper": MARKUP, "quote": paper["abstract"]}
    record = heading(key) | {
        "papers": [paper | {"id": MARKUP}],
        "conclusions": [
            texts("text scope missing") | {"id": f"c{n}", "papers": [MARKUP], "evidence": [passage]}
            for n in (1, 2)
        ],
        "gaps": [texts("id text")],
        "claims": [texts("id text scope")],
        "mismatches": [texts("id text benchmark capability")],
    }
    for conclusion, label in zip(record["conclusions"], strengths if gold else [], strict=False):
        conclusion["gold"] = {"strength": {"label": label, "source": marked()}}
        conclusion["labels"] = [{"scheme": "strength", "annotator": MARKUP, "label": label, "note": marked()}]
    return record


def hypothesis_set(key):
    candidates = [{"text": marked(), "is_gold": n == 0} for n in range(3)]
    return heading(key) | texts("background doi gold_source") | {"candidates": candidates}


def marked_reply(call):
    def mark(value):
        if isinstance(value, dict):
            return {name: mark(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(mark, value))
        return marked() if value == "Some text." else value

    return mark(fitting(call.schema))


def neighbour(team):
    """The outsider's project, with a team of its own."""
    other = copy.copy(team)
    other.admin, other.project = team.outsider, team.outsider.project
    other.curator = other.add("other-curator", "curator")
    other.ann, other.bob, other.cat = (other.add(f"other-{n}", "annotator") for n in range(3))
    return other


class World:
    """`rows` names what was made, for the addresses in access.txt. The chat model `mock` must exist."""

    def __init__(self, team, work, provider, model):
        self.team, self.work, self.rows, self.own = team, work, {}, {}
        self._describe(provider)
        self._label()
        self._build()
        self._publish()
        self._run(provider, model)
        self._leave_unfinished()
        self.rows = {name: getattr(row, "pk", row) for name, row in self.rows.items()}

    def rows_of(self, member):
        return self.rows | self.own.get(member, self.own[self.team.cat])

    def _describe(self, provider):
        team = self.team
        describe_project(team.admin, **texts("name description notice"))
        scheme = SchemeRecord(
            id="marked",
            subject="conclusion",
            labels=[texts("name definition") | {"id": name} for name in ("yes", "no")],
            guideline=f"{marked()}\n\n![A picture from elsewhere]({provider.url})",
            **texts("name question rule"),
        )
        schemes.save_scheme(team.curator, scheme)
        self.rows |= {
            "scheme": schemes.save_scheme(team.curator, scheme.model_copy(update=texts("rule")), version=1),
            "invitation": invite(team.admin, "annotator", note=marked())[0],
            "secret": invite(team.admin, "annotator", note=marked())[1],
            "member": team.bob,
            "account": team.bob.user,
        }
        self.evaluator = create_token(team.admin, marked(), evaluation=True)[0].member

    def _label(self):
        team, key = self.team, marked()
        team.load(pack(key), pack("given", gold=True), *(hypothesis_set(marked()) for _ in range(3)))
        first = team.pack(key)
        labelling.take_pack(team.ann, first)
        proposal = labelling.propose_gap(team.ann, first, marked())
        for member in (team.ann, team.bob):
            slot = labelling.take_pack(member, first)
            for item in labelling.items_to_label(member, slot):
                differs = member == team.bob and item.subject.key == "c2"
                answer = labelling.Answer(item.scheme.labels[-differs]["id"], marked())
                labelling.save_label(member, item, answer)
            labelling.hand_in(member, first)
        for item in adjudication.disputes(team.curator):
            adjudication.decide(team.curator, item, item.scheme.labels[-1]["id"], marked())
        adjudication.accept_agreed(team.curator)
        hypotheses = team.project.packs.filter(is_set=True).first()
        self.pack = first
        self.rows |= {"pack": first, "pack_key": quote(key), "item": item, "proposal": proposal}
        self.rows |= {"set": hypotheses, "set_key": quote(hypotheses.key), "conclusion": item.subject}
        self.hypotheses = hypotheses

    def _build(self):
        team, first = self.team, self.pack
        paper = first.subjects.get(kind="paper")
        self.rows |= {"paper": paper, "reference": pdfs.attach_paper_pdf(team.curator, paper, PDF)}
        library.save_reference(team.curator, Citation(**citation()))
        self.work()
        first.refresh_from_db()
        sign_pack(team.admin, first, revision=first.revision, checked=checklist(first), note=marked())

    def _publish(self):
        team = self.team
        old = publish_now(team.admin, Options(**texts("notes licence citation")))
        editing.edit_heading(team.curator, self.pack, Heading(question=self.pack.question, **texts("title")))
        team.load(hypothesis_set(marked()))
        self.release = publish_now(team.admin, Options(full_texts=True, **texts("notes")))
        self.rows |= {"old_release": old, "release": self.release}
        team.load(hypothesis_set(marked()))
        self.rows["withdrawn"] = publish_now(team.admin, Options())
        withdraw_release(team.admin, self.rows["withdrawn"], marked())

    def _run(self, provider, model):
        """An evaluation token sees only its own runs, so it is given those that it could have started."""
        team, chat = self.team, {"endpoint": "mock"}
        provider.respond = marked_reply
        provider.queue(MARKUP, error(400, MARKUP))
        text = MARKUP.replace("{{7*7}}", "{{question}} {{candidates}}")
        add_prompt(team.curator, NewPrompt(family="judge", version="own", text=text))
        wrong = [
            {"id": each.id, "scores": {one.id: -one.is_gold for one in each.candidates}}
            for each in self.release.content().hypothesis_sets
        ]
        configs = {
            "judge": chat | {"prompts": {"judge": "own"}},
            "logit": {"model": model, "context_free": True},
            "briefing": chat,
            "diagnostic": chat,
            "strength": chat,
            "submission": {"name": marked(), "predictions": wrong},
            "audit": {},
            "draft": chat | {"packs": [self.pack.key], "sets": [self.hypotheses.key], "candidates": 1},
        }
        for kind, config in configs.items():
            [self.rows[kind]] = start_runs(team.admin, RunRequest(kind=kind, configs=[config]))
            self.work()
        assert set(team.project.runs.values_list("state", flat=True)) == {"finished"}
        team.project.runs.exclude(kind__in=["audit", "draft"]).update(creator=self.evaluator)
        self.rows |= {
            "call": self.rows["judge"].calls.earliest("pk"),
            "drafted": self.rows["draft"].drafts.filter(part="conclusion").first(),
            "entry": self.rows["submission"].predictions.first(),
            "other_entry": self.rows["judge"].predictions.first(),
        }

    def _leave_unfinished(self):
        """A dispute, a publication and, for one member of each role, a token, a pack and some practice."""
        team = self.team
        self.rows["publication"] = request_release(team.admin, Options(**texts("notes")))
        team.load(pack("disputed"), *(pack(f"open-{n}") for n in range(3)))
        for member, value in [(team.ann, "weak"), (team.bob, "moderate")]:
            slot = labelling.take_pack(member, team.pack("disputed"))
            for item in labelling.items_to_label(member, slot):
                chosen = value if item.scheme.key == "strength" else item.scheme.labels[0]["id"]
                labelling.save_label(member, item, labelling.Answer(chosen, marked()))
            labelling.hand_in(member, slot.pack)
        self.rows["round"] = open_round(team.curator, RoundPlan(name=marked(), raters=2, size=2, seed=1))
        practice.offer_practice(team.curator, self.pack)
        self.rows["practice_pack"] = self.pack
        for number, member in enumerate([team.cat, team.curator, team.admin]):
            change_member(team.admin, member, role=member.role, labels=True, active=True)
            member.refresh_from_db()
            slot = labelling.take_pack(member, team.pack(f"open-{number}"))
            attempt = practice.start_practice(member, self.pack)
            paper = slot.pack.subjects.get(kind="paper")
            pdfs.attach_paper_pdf(team.admin, paper, PDF)
            self.own[member] = {
                "own_paper": paper.pk,
                "own_token": create_token(member, marked())[0].pk,
                "own_pack": slot.pack_id,
                "own_item": labelling.items_to_label(member, slot).first().pk,
                "own_attempt": attempt.pk,
            }
        for item, _ in practice.questions(attempt):
            answer = labelling.Answer(item.scheme.labels[0]["id"], marked())
            practice.save_practice_answer(team.admin, item, answer)
        practice.hand_in_practice(team.admin, self.pack)
        self.rows["slot"] = slot
        self.rows["job"] = build_job(team.curator, "replan", marked(), [slot.pack_id])
        self.rows["job"].save()
