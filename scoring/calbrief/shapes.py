"""The forms of replies. Each paper and conclusion is a field, so a reply can neither skip nor repeat one."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, Field

from annotation.formats.presets import ROLE
from scoring.calbrief.graph import Claim, Coverage, Gap, Mismatch, Sentence
from scoring.calbrief.policy import BINARY, FOUR_WAY
from scoring.chat.replies import list_of, one_of, with_fields

Names = tuple[str, ...]


@lru_cache(maxsize=256)
def reply_shape(papers: Names, conclusions: Names, max_nodes: int, *fields: str) -> type[BaseModel]:
    """An object with the named fields, for a pack with these ids."""
    some_papers, some_conclusions = _some(papers), _some(conclusions)
    claim = with_fields(Claim, supporting=some_papers, contesting=some_papers)
    finding = with_fields(BaseModel, scope=Sentence, unsupported_inference=bool, strength=one_of(FOUR_WAY))
    known = {
        "roles": _each(papers, one_of(label.id for label in ROLE.labels)),
        "claims": _each(conclusions, claim),
        "coverage": list_of(with_fields(Coverage, papers=some_papers), max_nodes),
        "gaps": list_of(with_fields(Gap, conclusions=some_conclusions), max_nodes),
        "mismatches": list_of(with_fields(Mismatch, conclusions=some_conclusions), max_nodes),
        "conclusions": _each(conclusions, finding),
        "strengths": _each(conclusions, one_of(BINARY)),
        "wordings": _each(conclusions, Annotated[str, Field(min_length=1, max_length=1000)]),
    }
    return with_fields(BaseModel, **{name: known[name] for name in fields})


@lru_cache(maxsize=64)
def label_shape(labels: Names) -> type[BaseModel]:
    return with_fields(BaseModel, label=one_of(labels))


def _each(names: Names, kind: Any) -> type[BaseModel]:
    return with_fields(BaseModel, **dict.fromkeys(names, kind))


def _some(names: Names) -> Any:
    return list_of(one_of(names) if names else str, len(names))
