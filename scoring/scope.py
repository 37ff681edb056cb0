"""The part of a release that a run covers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from accounts.collector import without_collector
from accounts.errors import Conflict, Refused
from accounts.models import Member
from benchmark.access import releases_for
from benchmark.format import Document, Entry, HypothesisSet, Pack
from benchmark.models import Release
from scoring.models import Run


@dataclass(frozen=True)
class Scope:
    """It holds gold, so planning and summarising get one and execution does not."""

    release: Release | None
    split: str = ""
    limit: int | None = None

    @property
    def hidden(self) -> bool:
        return self.release is not None and self.release.hidden and self.split != "dev"

    def outline(self) -> Document:
        assert self.release is not None, "this kind of run uses no release"
        return self.release.outline()

    def sets(self) -> list[HypothesisSet]:
        return self.covered(self.outline().hypothesis_sets)

    def packs(self) -> list[Pack]:
        assert self.release is not None, "this kind of run uses no release"
        return _packs(self, self.release)

    def covered[Part: Entry](self, entries: Iterable[Part]) -> list[Part]:
        return list(islice((entry for entry in entries if self.split in ("", entry.split)), self.limit))


@lru_cache(maxsize=1)
@without_collector()
def _packs(scope: Scope, release: Release) -> list[Pack]:
    return scope.covered(release.each_pack())


def scope_of(run: Run) -> Scope:
    return Scope(run.release, run.split, run.limit)


def find_release(actor: Member, version: int | None) -> Release:
    """The latest that is not withdrawn, unless a version is given."""
    releases = releases_for(actor)
    release = (releases.filter(version=version) if version else releases.filter(withdrawal=None)).first()
    if release is None:
        raise Refused(f"There is no version {version}." if version else "Publish a release first.")
    if release.withdrawn:
        raise Conflict(f"{release} is withdrawn, so it takes no new runs. Choose another.")
    return release
