"""What an agreement report holds. `dataclasses.asdict` or orjson turns it into the public JSON."""

from dataclasses import dataclass
from typing import Literal

from metrics.resampling import Estimate


@dataclass(frozen=True, slots=True)
class Pair:
    annotators: list[str]
    n: int
    packs: int  # With just one, the intervals resample its items.
    agreement: float
    exact_agreement: Estimate  # The same share, with its interval.
    cohen_kappa: Estimate
    linear_kappa: Estimate | None  # Weighted κ, on an ordered scale.
    quadratic_kappa: Estimate | None
    confusion: list[list[int]]  # The first annotator's labels are the rows.


@dataclass(frozen=True, slots=True)
class LabelAgreement:
    """When one annotator chose this label, how often another chose it too."""

    label: str
    uses: int
    agreement: Estimate


@dataclass(frozen=True, slots=True)
class Report:
    """Every figure is of the `n` items that have two or more labels."""

    labels: list[str]
    ordered: bool
    annotators: list[str]
    n: int
    packs: int
    labelled_once: int
    resampled: Literal["packs", "items"]
    resamples: int
    exact_agreement: Estimate
    cohen_kappa: Estimate  # Undefined, unless there are just two annotators.
    fleiss_kappa: Estimate
    gwet_ac1: Estimate
    krippendorff_alpha: Estimate
    krippendorff_alpha_ordinal: Estimate | None
    per_label: list[LabelAgreement]
    # Of two annotators, the first's labels are the rows. Of more, a cell counts the items on which one person
    # chose the row's label and another the column's.
    confusion: list[list[int]]
    pairs: list[Pair]
    margin: float
    items_needed: int | None  # More items to label twice, for an interval of ±margin around `kappa`.
    cautions: list[str]

    @property
    def kappa(self) -> Estimate:
        return self.fleiss_kappa if len(self.annotators) > 2 else self.cohen_kappa

    @property
    def kappa_name(self) -> str:
        return "Fleiss’ κ" if len(self.annotators) > 2 else "Cohen’s κ"
