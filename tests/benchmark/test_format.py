"""The release record, and compatibility between release formats."""

from dataclasses import asdict
from pathlib import Path

import pytest

from accounts.errors import Conflict, Refused
from annotation.actions.importing import import_bundle
from annotation.formats.canonical import canonical
from annotation.formats.files import InputFile, validated
from annotation.formats.layouts import read_bundle
from benchmark import verification
from benchmark.diff import diff
from benchmark.exports import FORMATS
from benchmark.options import Options
from benchmark.verification import verify
from tests.fixtures.team import set_record

RECORD = {"licence": "MIT", "url": "https://example.org/data", "creator": "Example Lab"}
# Both were published from the `study` fixture. Never regenerate them: they stand for users' files.
FORMAT_1 = Path(__file__).with_name("format-1.json")
FORMAT_2 = Path(__file__).with_name("format-2.json")


def test_verify_opens_format_2_sample():
    document = verify(FORMAT_2)
    assert (document.format_version, document.url, document.creator) == (2, RECORD["url"], RECORD["creator"])


def test_verify_ignores_figures_added_after_file_was_written(monkeypatch):
    compute_agreement = verification.agreement_of

    def compute_extended_agreement(document):
        return {key: asdict(report) | {"added": 0.5} for key, report in compute_agreement(document).items()}

    monkeypatch.setattr(verification, "agreement_of", compute_extended_agreement)
    assert verify(FORMAT_2).version == 1


def test_diff_compares_format_1_with_format_2():
    changes = diff(verify(FORMAT_1), verify(FORMAT_2)).changes
    assert ("creator", "Example Lab") in {(change.field, change.new) for change in changes}


@pytest.mark.parametrize("sample", [FORMAT_1, FORMAT_2])
def test_sample_exports_and_keeps_content_hash_on_reimport(sample, team, publish):
    document = verify(sample)
    assert "README.md" in FORMATS["csv"].write(document)
    import_bundle(team.curator, read_bundle(InputFile.open(sample)))
    republished = publish().content()
    assert (republished.format_version, republished.content_hash) == (2, document.content_hash)


def test_canonical_float_format():
    assert canonical([1e-5, 1.5e-7, 1e16]) == b"[0.00001,1.5e-7,1e+16]"


def test_publish_carries_url_and_creator_over(team, publish, saved):
    team.load(set_record("s1"))
    publish(hidden=True, **RECORD)
    team.load(set_record("s2"))
    second = publish()
    for record in (second, verify(saved(second)), verify(saved(second, public=True))):
        assert {field: getattr(record, field) for field in RECORD} == RECORD


def test_publish_accepts_unchanged_data_with_missing_croissant_field(team, publish):
    team.load(set_record())
    release = publish()
    assert publish(creator="Example Lab").content_hash == release.content_hash
    with pytest.raises(Conflict):
        publish(creator="Another Lab")


@pytest.mark.parametrize("url", ["javascript:alert(1)", "example.org", "https://", "https://example.org/a b"])
def test_options_rejects_invalid_url(url):
    with pytest.raises(Refused) as error:
        validated(Options, {"url": url})
    assert "http or https" in " ".join([str(error.value), *error.value.details])
