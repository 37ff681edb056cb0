"""The tables of runs, and of what the kinds of run keep."""

from scoring.models.chat import Call, Endpoint, PromptVersion, Spending
from scoring.models.drafts import Draft
from scoring.models.runs import Grid, Prediction, Run, Unit

__all__ = ["Call", "Draft", "Endpoint", "Grid", "Prediction", "PromptVersion", "Run", "Spending", "Unit"]
