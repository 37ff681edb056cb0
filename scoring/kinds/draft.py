"""Drafting the parts of packs, and false candidates for hypothesis sets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from statistics import median
from typing import Any

from django import forms
from django.db.models import Count, Q
from django.http import HttpRequest
from django.utils.text import Truncator
from pydantic import Field

from accounts.errors import Refused
from accounts.models import CURATORS, Member
from annotation.blind import blind_items
from annotation.formats.content import Key, Kind
from annotation.library.texts import full_texts
from annotation.models import Pack, Suggestion
from scoring.chat.asking import Ask
from scoring.chat.kind import ChatConfig, ChatForm, ChatKind, Prompts
from scoring.drafting.planning import Material, Part, materials, pack_units, set_unit
from scoring.drafting.prompts import PROMPTS
from scoring.drafting.writing import Writer, is_matched
from scoring.models import Draft, Run
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Result, Summary

MAX_PACKS, MAX_SETS, MAX_EACH = 100, 2_000, 20
OFFERED = 12  # of the newest packs, and of the newest sets, on the form


class DraftConfig(ChatConfig):
    packs: list[Key] = Field(default_factory=list, max_length=MAX_PACKS, description="Ids of packs.")
    sets: list[Key] = Field(default_factory=list, max_length=MAX_SETS, description="Ids of hypothesis sets.")
    metadata: bool = Field(default=True, description="A missing title or discipline, and papers' details.")
    roles: bool = Field(default=True, description="A suggested role for each paper.")
    conclusions: int = Field(default=6, ge=0, le=MAX_EACH, description="At most so many for each pack.")
    gaps: int = Field(default=3, ge=0, le=MAX_EACH, description="At most so many for each pack.")
    candidates: int = Field(default=5, ge=1, le=MAX_EACH, description="False ones for each set.")


class DraftForm(ChatForm):
    families = tuple(PROMPTS.values())

    packs = forms.MultipleChoiceField()
    sets = forms.MultipleChoiceField()
    metadata = forms.BooleanField(label="Draft missing metadata", initial=True, required=False)
    roles = forms.BooleanField(label="Suggest each paper's role", initial=True, required=False)
    conclusions = forms.IntegerField(label="Conclusions a pack", initial=6, min_value=0, max_value=MAX_EACH)
    gaps = forms.IntegerField(label="Gaps a pack", initial=3, min_value=0, max_value=MAX_EACH)
    candidates = forms.IntegerField(
        label="False candidates a set", initial=5, min_value=1, max_value=MAX_EACH
    )

    def __init__(self, actor: Member, **options: Any) -> None:
        super().__init__(actor, **options)
        for name, label in (("packs", "Packs"), ("sets", "Hypothesis sets")):
            rows = actor.project.packs.filter(is_set=name == "sets", archived=False).order_by("-pk")
            asked = rows.filter(key=self.initial.get(name, "").replace("\0", ""))
            offered = {pack.key: Truncator(str(pack)).chars(110) for pack in (*asked, *rows[:OFFERED])}
            self.fields[name] = forms.MultipleChoiceField(
                label=label,
                choices=list(offered.items()),
                required=False,
                widget=forms.CheckboxSelectMultiple,
                help_text="The newest are listed. For another, start from its own page.",
            )
            if not offered:
                del self.fields[name]
        # With one version there is nothing to choose.
        for family in self.families:
            field = self.fields[f"prompt_{family.name}"]
            if isinstance(field, forms.ChoiceField) and field.choices == [(family.default,) * 2]:
                field.widget, field.initial = forms.HiddenInput(), family.default


class Drafting(ChatKind[DraftConfig]):
    name = "draft"
    title = "Drafting"
    description = (
        "A chat model drafts a pack's metadata, roles, conclusions and gaps from its papers, or false "
        "candidates for a hypothesis set. Nothing changes until a curator accepts a draft."
    )
    config = DraftConfig
    form = DraftForm
    template = "scoring/drafts/report.html"
    unit = "part"
    access = CURATORS
    uses_release = False
    families = tuple(PROMPTS.values())
    reply_tokens = 300

    def units(self, actor: Member, config: DraftConfig, scope: Scope) -> Iterator[NewUnit]:
        if not (config.packs or config.sets):
            raise Refused("Name at least one pack or hypothesis set to draft for.")
        packs = _named(actor, config.packs, is_set=False)
        texts = full_texts([material.pack.pk for material in packs])
        schemes = {scheme.key: scheme for scheme in actor.project.schemes.all()}
        wanted: dict[str, int] = {
            Part.HEADING: config.metadata,
            Part.DETAILS: config.metadata,
            Part.ROLE: config.roles,
            Part.CONCLUSION: config.conclusions,
            Part.GAP: config.gaps,
        }
        for material in packs:
            pack, papers = material.pack, material.of(Kind.PAPER)
            if pack.pk not in texts and not any(paper.content["abstract"].strip() for paper in papers):
                raise Refused(f"The pack {pack.key!r} has nothing to read. Add a paper's abstract or PDF.")
            yield from pack_units(material, texts.get(pack.pk, {}), schemes, wanted)
        for material in _named(actor, config.sets, is_set=True):
            yield set_unit(material, config.candidates)

    def work(self, ask: Ask, config: DraftConfig, prompts: Prompts, unit: Json) -> Json:
        return Writer(ask, prompts[PROMPTS[unit["part"]].name], unit).write()

    def keep(self, run: Run, result: Result) -> None:
        assert result.output is not None
        unit = result.job.input
        common = {"pack_id": unit["pack"], "source": _source(run, unit["part"])}
        for each in result.output["drafts"]:
            suggestion = None
            if "label" in each:
                suggestion = Suggestion.objects.create(
                    scheme_id=unit["scheme_id"], value=each["label"], **common
                )
            Draft.objects.create(
                run=run,
                paper_id=unit["paper"],
                part=unit["part"],
                basis=unit["basis"],
                content=each["content"],
                shortened=result.output["shortened"],
                suggestion=suggestion,
                **common,
            )

    def summarise(self, run: Run, config: DraftConfig, scope: Scope, units: Sequence[Done]) -> Summary:
        outputs = [unit.output for unit in units if unit.output]
        totals = {
            "parts": len(units),
            "answered": len(outputs),
            "shortened": sum(bool(output["shortened"]) for output in outputs),
            "drafts": dict(Counter(Draft.objects.filter(run=run).values_list("part", flat=True))),
            "lengths": _lengths(each for output in outputs for each in output["drafts"]),
        }
        return Summary(totals, totals)

    def hidden(self, actor: Member, run: Run) -> int:
        """Replies suggest labels for items that may not exist yet, so only giving a pack up lifts this."""
        if not actor.labels:
            return 0
        packs = actor.project.packs.filter(is_set=False, key__in=run.config["packs"])
        packs = packs.exclude(exposures__member=actor)
        return max(packs.count(), blind_items(actor).filter(pack__in=packs).count())

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        waiting = Count("drafts", filter=Q(drafts__state=Draft.State.OPEN))
        packs = Pack.objects.filter(drafts__run=run).annotate(waiting=waiting, made=Count("drafts"))
        return {"drafted": packs.order_by("pk")}


def _named(actor: Member, keys: list[str], *, is_set: bool) -> list[Material]:
    packs = list(actor.project.packs.filter(is_set=is_set, key__in=keys, archived=False).order_by("pk"))
    if unknown := sorted(set(keys) - {pack.key for pack in packs}):
        raise Refused(f"There is no {'set' if is_set else 'pack'} {unknown[0]!r}, or it is archived.")
    return materials(packs)


def _source(run: Run, part: str) -> str:
    recorded = Run.objects.values_list("provenance", flat=True).get(pk=run.pk)
    prompt, model = recorded["prompts"][PROMPTS[part].name], PurePath(recorded["model"])
    # This goes into releases, where a folder on the server has no place.
    name = model.name if model.is_absolute() else recorded["model"]
    return f"{name}, prompt {prompt['family']}/{prompt['version']}"


def _lengths(drafts: Iterable[Json]) -> Json | None:
    ratios = [each["length"] for each in drafts if "length" in each]
    if not ratios:
        return None
    return {"candidates": len(ratios), "matched": sum(map(is_matched, ratios)), "median": median(ratios)}


KIND = Drafting()
