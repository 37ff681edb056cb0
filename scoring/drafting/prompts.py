"""The prompts of drafting, by the part of a pack that each one drafts."""

from scoring.chat.prompts import Family

_QUESTION = {"question": "The research question."}
_PAPERS = {"papers": "Each paper's title, abstract and full text, under an id such as P2."}
_PAPER = {"papers": "The paper's title, abstract and first two pages."}
_SCHEME = {"scheme": "The scheme's question, labels and rule, as the project words them."}
_EXISTING = {"existing": "Those that are there already.", "count": "How many to write."}
_PACK = "Research question:\n{{question}}\n\nPapers:\n{{papers}}\n\n"

PROMPTS = {
    "heading": Family(
        name="draft_heading",
        title="Drafting a title and discipline",
        fields=_QUESTION | {"papers": "Each paper's title and abstract."},
        versions={
            "v1": _PACK + "Give this collection of papers a neutral title of two to six words, which does "
            "not answer the question. Name its scientific discipline in one or two words."
        },
    ),
    "details": Family(
        name="draft_details",
        title="Drafting a paper's details",
        fields=_PAPER,
        versions={
            "v1": "The start of a paper:\n{{papers}}\n\nCopy this paper's own authors, year, journal or "
            "venue, and DOI, as they are printed. Leave empty what is not printed. Never guess."
        },
    ),
    "role": Family(
        name="draft_role",
        title="Drafting a paper's role",
        fields=_QUESTION | _PAPER | _SCHEME,
        versions={
            "v1": "Research question:\n{{question}}\n\nPaper:\n{{papers}}\n\nRoles:\n{{scheme}}\n\n"
            "Choose the role that this paper plays for the research question."
        },
    ),
    "conclusion": Family(
        name="draft_conclusions",
        title="Drafting conclusions",
        fields=_QUESTION | _PAPERS | _SCHEME | _EXISTING,
        optional=frozenset(_EXISTING),
        versions={
            "v1": _PACK + "Conclusions that we have already:\n{{existing}}\n\nStrengths:\n{{scheme}}\n\n"
            "Write up to {{count}} new conclusions that help to answer the question, from these papers "
            "alone. For each, give `text`, one sentence that stands by itself; `evidence`, passages that "
            "support it, each copied word for word from the paper that you name; `scope`, what was "
            "measured; `missing`, what evidence is lacking; and `strength`. People will rate the strength "
            "without your help, so state or hint at it in no other field."
        },
    ),
    "gap": Family(
        name="draft_gaps",
        title="Drafting evidence gaps",
        fields=_QUESTION | _PAPERS | _EXISTING,
        optional=frozenset(_EXISTING),
        versions={
            "v1": _PACK + "Gaps that we have already:\n{{existing}}\n\nName up to {{count}} new evidence "
            "gaps: evidence that these papers lack, and that could change the answer to the question. For "
            "each, give one sentence, its type and its severity."
        },
    ),
    "candidate": Family(
        name="draft_candidates",
        title="Drafting false candidates",
        fields=_QUESTION
        | _EXISTING
        | {
            "background": "What was known before the study.",
            "true": "The true hypothesis.",
            "length": "The length to aim for and, on a second try, how far off the first was.",
        },
        optional=frozenset({"background", "existing"}),
        versions={
            "v1": "Background:\n{{background}}\n\nResearch question:\n{{question}}\n\nThe hypothesis that "
            "was confirmed:\n{{true}}\n\nFalse ones that we have already:\n{{existing}}\n\nWrite {{count}} "
            "new hypotheses that answer the question plausibly but wrongly, each in a different way. None "
            "may restate or merely negate the confirmed one. Match its language, tone, sentence structure, "
            "hedging and level of detail, so that only the science tells them apart. {{length}}"
        },
    ),
}
