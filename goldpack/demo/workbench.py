"""The demo's library, and a pack that is still being built from it and waits for a signature."""

from pathlib import Path

from accounts.models import Member
from annotation.actions.editing import create_pack, save_subject
from annotation.actions.library import import_references, shortlist
from annotation.formats.bibliography import read_bibliography
from annotation.formats.content import Conclusion, Evidence, Heading, Kind
from annotation.formats.files import InputFile
from annotation.models import Pack

ORIGIN = "model-written"
HEADING = Heading(
    title="Benchmark contamination (draft)",
    question="Does test data in the training set inflate language models' benchmark scores?",
    discipline="Machine learning",
)
# The first papers of library.ris.
PAPERS = ["zhang-2024", "oren-2024", "brown-2020"]
CONCLUSIONS = [
    Conclusion(
        text="Some model families score lower on new arithmetic problems than on GSM8K.",
        papers=["zhang-2024"],
        evidence=[
            Evidence(paper="zhang-2024", quote="Several model families scored lower on the new problems")
        ],
        scope="School maths word problems.",
        missing="Proof that contamination is the cause.",
    ),
    Conclusion(
        text="Overlap with the training data changed few of GPT-3's scores.",
        papers=["brown-2020"],
        evidence=[
            Evidence(
                paper="brown-2020", quote="removing the overlapping examples changed the score very little"
            )
        ],
        scope="One model, and word-for-word overlap.",
        missing="Paraphrased or translated copies.",
    ),
    # It cites nothing, so that the checks have something to find.
    Conclusion(text="Most recent progress on benchmarks comes from contamination."),
]


def draft_pack(curator: Member) -> Pack:
    import_references(curator, read_bibliography(InputFile.open(Path(__file__).with_name("library.ris"))))
    library = curator.project.references.order_by("id")
    chosen = library[: len(PAPERS)]
    shortlist(curator, library.filter(pk__in=chosen))
    pack = create_pack(curator, HEADING, key="contamination")
    pack.origin = ORIGIN
    pack.save(update_fields=["origin"])
    for key, reference in zip(PAPERS, chosen, strict=True):
        save_subject(curator, pack, Kind.PAPER, reference.paper(), key=key, origin=ORIGIN)
    for conclusion in CONCLUSIONS:
        save_subject(curator, pack, Kind.CONCLUSION, conclusion, origin=ORIGIN)
    return pack
