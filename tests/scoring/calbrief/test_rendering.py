"""Judges and harness exports show a model the same text."""

import json

import pytest

from annotation.formats.presets import PRESETS
from benchmark.exports import FORMATS
from tests.fixtures.team import pack_record

SCHEMES = {scheme.subject: scheme for scheme in PRESETS}
# Lines that each kind of subject must show.
EXPECTED_LINES = {
    "paper": ["Paper A", "Paper: {a}"],
    "conclusion": ["Scale helps.", "Cites: {b}"],
    "gap": ["No clinic.", "Type: external validation"],
    "claim": ["Scale helps on tests.", "Scope: Three English benchmarks", "Cites: {a}"],
    "mismatch": ["Exams are not care.", "Benchmark: MedQA", "Capability: Clinical judgment"],
}


def build_pack():
    def build_subject(kind, **fields):
        scheme = SCHEMES[kind]
        return {"id": kind, "gold": {scheme.id: scheme.labels[0].id}, **fields}

    return pack_record(
        papers=[
            build_subject(
                "paper", title="Paper A", abstract="One.", authors=["Okafor, Z."], year=2024, venue="ACL"
            ),
            {"id": "b", "title": "Paper B", "abstract": "Two."},
        ],
        conclusions=[build_subject("conclusion", text="Scale helps.", papers=["b"], scope="SECRET")],
        gaps=[build_subject("gap", text="No clinic.", type="external_validation")],
        claims=[
            build_subject(
                "claim", text="Scale helps on tests.", scope="Three English benchmarks", papers=["paper"]
            )
        ],
        mismatches=[
            build_subject(
                "mismatch", text="Exams are not care.", benchmark="MedQA", capability="Clinical judgment"
            )
        ],
    )


@pytest.mark.slow
@pytest.mark.parametrize("hidden", [False, True])
def test_judge_and_export_share_rendering(team, publish, provider, start_run, hidden):
    team.load(build_pack())
    release = publish(hidden=hidden)
    provider.register()
    files = FORMATS["inspect"].write(release.file(public=hidden).parse())
    pack_text = json.loads(files["packs.jsonl"])["text"]
    scheme_texts = {row["id"]: row["text"] for row in map(json.loads, files["schemes.jsonl"].splitlines())}
    byline = "(2024)" if hidden else "Okafor, Z. (2024) ACL"

    for kind, lines in EXPECTED_LINES.items():
        scheme_id = SCHEMES[kind].id
        start_run("strength", {"endpoint": "mock", "scheme": scheme_id})
        shown = provider.calls[-1].data
        aliases = {shown[alias][6].lower(): alias for alias in ("P1", "P2")}
        assert shown["statement"] == "\n".join(lines).format(**aliases)
        assert shown[aliases["a"]] == f"Paper A\n{byline}\nOne."
        assert pack_text.endswith(f"Papers:\n[P1] {shown['P1']}\n\n[P2] {shown['P2']}")
        assert (
            json.loads(files[f"gold_{scheme_id}-test.jsonl"])["statement"]
            == f"Statement:\n{shown['statement']}"
        )
        assert scheme_texts[scheme_id] == shown["scheme"]
    assert b"SECRET" not in b"".join(files.values())
