from annotation.models.jobs import BulkJob
from annotation.models.labels import Decision, Item, Label, LabelRevision, Scheme, SchemeVersion
from annotation.models.library import Pdf, Reference
from annotation.models.packs import Edit, GapProposal, Pack, Signature, Subject
from annotation.models.search import PackWords, ReferenceWords
from annotation.models.study import Attempt, Exposure, FormerSlot, PracticeAnswer, PracticePack, Round, Slot
from annotation.models.suggestions import Suggestion
from annotation.models.uploads import Upload

__all__ = [
    "Attempt",
    "BulkJob",
    "Decision",
    "Edit",
    "Exposure",
    "FormerSlot",
    "GapProposal",
    "Item",
    "Label",
    "LabelRevision",
    "Pack",
    "PackWords",
    "Pdf",
    "PracticeAnswer",
    "PracticePack",
    "Reference",
    "ReferenceWords",
    "Round",
    "Scheme",
    "SchemeVersion",
    "Signature",
    "Slot",
    "Subject",
    "Suggestion",
    "Upload",
]
