"""What the model engine is asked and what it answers. Free of torch, so that any process can import it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

LABEL = "Hypothesis: "
TEMPLATE = "Background: {background}\nResearch Question: {question}\n" + LABEL + "{candidate}"

Dtype = Literal["float32", "bfloat16", "float16"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class LogitSettings(Frozen):
    model: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]+$", max_length=500)] = (
        Field(description="A Hugging Face model name, or a folder that holds a model.")
    )
    revision: Annotated[
        str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$", max_length=200)
    ] = Field(default="", description="A branch, tag or commit. Defaults to the main branch.")
    dtype: Dtype | Literal["auto"] = Field(
        default="auto",
        description="auto: half precision on a GPU if its measured error is within 0.03, else float32.",
    )
    raw_only: bool = Field(default=False, description="Skip NLL, and with it the vocabulary projection.")
    include_label: bool = Field(default=False, description="Count 'Hypothesis:' as part of each candidate.")
    cut_background: bool = Field(
        default=False, description="Shorten the background of a set that is too long."
    )
    context_free: bool = Field(
        default=False, description="Also score with background and question left blank."
    )


class SetInput(Frozen):
    """A hypothesis set as a model may see it: nothing says which candidate is true."""

    id: str
    background: str
    question: str
    candidates: list[str] = Field(min_length=1)


class Score(Frozen):
    """Means over a candidate's tokens. Lower is better."""

    nll: float | None = Field(description="None when only raw energy was asked for.")
    raw: float
    tokens: int


class TokenScores(Frozen):
    """One entry a token. Offsets count characters of the candidate's text.

    The tokens of one character (its bytes) share a span, and tokens of the label have the span (0, 0).
    """

    starts: list[int]
    ends: list[int]
    nll: list[float] | None
    raw: list[float]


class CandidateScore(Score):
    per_token: TokenScores
    context_free: Score | None = None


class Failure(Frozen):
    code: Literal["too_long", "no_tokens", "out_of_memory", "not_finite"]
    message: str


class SetResult(Frozen):
    """Scores in the order of the input's candidates, or a failure and no scores."""

    id: str
    candidates: list[CandidateScore] = Field(default_factory=list)
    failure: Failure | None = None
    background_cut: int = Field(default=0, description="Characters removed from the end of the background.")


class Provenance(Frozen):
    model: str
    revision: str = Field(
        description="The hub's commit, or 'sha256:' and a digest of a folder's model files."
    )
    architecture: str
    dtype: Dtype
    device: str
    template: str
    bos: str | None = Field(description="The token that the tokenizer puts before the text, if any.")
    soft_cap: float | None = Field(description="The cap on final logits, which flattens raw energy.")
    max_tokens: int | None = Field(description="The longest text that the model reads.")
    path: Literal["packed", "plain"]
    path_reason: str
    fast_paths: list[str] = Field(default_factory=list, description="The GPU's that passed their self-check.")
    measured_error: float | None = Field(
        default=None, description="The largest error of a probe candidate against float32. None in float32."
    )
    tolerance: float = Field(description="Two scores closer than this are a near-tie.")
    versions: dict[str, str]
