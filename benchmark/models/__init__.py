from benchmark.models.derived import Derived
from benchmark.models.disclosures import ItemIndex, SplitDisclosure
from benchmark.models.releases import Publication, Release, ReleaseFile, ReleasePiece, Withdrawal

__all__ = [
    "Derived",
    "ItemIndex",
    "Publication",
    "Release",
    "ReleaseFile",
    "ReleasePiece",
    "SplitDisclosure",
    "Withdrawal",
]
