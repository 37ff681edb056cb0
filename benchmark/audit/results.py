"""What an audit reports. It is stored in releases, and printed by `goldpack audit --json`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from metrics.ranking import METRICS
from metrics.resampling import Estimate

# The chance of any alarm on the hypothesis sets if nothing is wrong with them, and likewise on each scheme.
ALARM_RATE = 0.05
# A finding lists this many of its items, and a kind of finding occurs this often.
MOST_ITEMS = 200
MOST_FINDINGS = 20

Mask = NDArray[np.bool_]
# A score for each candidate, by the ids of the set and the candidate. Higher is better.
BlindScores = Mapping[str, Mapping[str, float]]


def split_masks(splits: Sequence[str]) -> dict[str, Mask]:
    """The rows of each split. It is empty where one split holds them all."""
    names, column = sorted(set(splits)), np.array(splits)
    return {name: column == name for name in names} if len(names) > 1 else {}


@dataclass(frozen=True, slots=True)
class Ref:
    """A hypothesis set, a pack, or a conclusion in a pack."""

    id: str
    is_set: bool = False
    conclusion: str = ""


class Finding(BaseModel):
    check: str
    message: str
    alarm: bool = Field(description="A shortcut that luck is unlikely to explain. Otherwise a plain fact.")
    count: int
    items: list[Ref] = Field(description=f"The first {MOST_ITEMS}.")

    @classmethod
    def of(cls, check: str, message: str, items: Iterable[Ref], *, alarm: bool) -> Finding:
        distinct = list(dict.fromkeys(items))
        return cls(
            check=check, message=message, alarm=alarm, count=len(distinct), items=distinct[:MOST_ITEMS]
        )


class RankingBaseline(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    name: str
    hit_1: float = Field(alias="hit@1")
    hit_5: float = Field(alias="hit@5")
    mrr: float
    pairwise: float
    intervals: dict[str, Estimate]
    splits: dict[str, dict[str, Estimate]] = Field(description="The same for each split, if there are two.")
    p: float = Field(description="Of doing this well by luck, corrected for all the checks made.")

    def on(self, split: str) -> dict[str, Estimate]:
        return {metric: self.splits.get(split, self.intervals)[metric] for metric in METRICS}


class LabelBaseline(BaseModel):
    name: str
    accuracy: Estimate
    splits: dict[str, Estimate] = Field(description="Its accuracy on each split, if there are two.")
    p: float | None = Field(description="Of beating the majority by luck, corrected for all the checks made.")

    def on(self, split: str) -> dict[str, Estimate]:
        return {"accuracy": self.splits.get(split, self.accuracy)}


class SchemeAudit(BaseModel):
    name: str
    items: int
    packs: int
    chance: float
    balance: dict[str, dict[str, int]] = Field(description="Gold labels by split, then by label.")
    baselines: dict[str, LabelBaseline] = Field(description="Only the majority, unless asked of conclusions.")
    detectable: tuple[float, float] = Field(
        description="The smallest detectable difference in accuracy if items are independent, and if only "
        "packs are."
    )

    @property
    def ranked(self) -> list[LabelBaseline]:
        """Best first, and the majority before its equals. A stored audit keeps no order of keys."""
        tried = self.baselines.values()
        return sorted(tried, key=lambda each: (-(each.accuracy.value or 0), each.p is not None, each.name))


class Audit(BaseModel):
    alarm_rate: float = ALARM_RATE
    sets: int
    chance: dict[str, float]
    baselines: dict[str, RankingBaseline]
    detectable: float | None = Field(description="The smallest detectable difference in Hit@1.")
    schemes: dict[str, SchemeAudit]
    findings: list[Finding]

    @property
    def ranked(self) -> list[RankingBaseline]:
        return sorted(self.baselines.values(), key=lambda each: (-each.hit_1, -each.mrr, each.name))

    def best(self, scheme: str = "", split: str = "") -> RankingBaseline | LabelBaseline | None:
        """The strongest baseline for a scheme or, without one, for ranking."""
        tried: list[RankingBaseline | LabelBaseline] = [] if scheme else [*self.ranked]
        tried += self.schemes[scheme].ranked if scheme in self.schemes else []
        return max(tried, key=lambda each: [one.value for one in each.on(split).values()], default=None)

    @property
    def alarms(self) -> Sequence[Finding]:
        return [finding for finding in self.findings if finding.alarm]
