"""Croissant 1.0 metadata with the Responsible AI fields, beside the tables that it describes."""

import orjson

from accounts.errors import count
from annotation.formats.canonical import sha256
from benchmark.exports import Files
from benchmark.exports.attribution import resolve_attribution
from benchmark.exports.card import card
from benchmark.exports.parquet import write_parquet
from benchmark.exports.record import Record, definitions, stem
from benchmark.exports.tables import Table, tables
from benchmark.format import Document

_TERMS = (
    "citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset jsonPath key "
    "md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform equivalentProperty"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
} | {term: f"cr:{term}" for term in _TERMS.split()}


def write(release: Document) -> Files:
    resolve_attribution(release, {}, required=True)
    found = tables(release)
    files = {_path(table): write_parquet(table, table.rows) for table in found}
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": ["http://mlcommons.org/croissant/1.0", "http://mlcommons.org/croissant/RAI/1.0"],
        "name": stem(release),
        "description": " ".join(filter(None, [f"{release.name}.", release.description, release.notice])),
        "version": f"{release.version}.0.0",
        "datePublished": release.published_at.date(),
        "license": release.licence,
        "url": release.url,
        "creator": {"@type": "sc:Organization", "name": release.creator},
        "citeAs": release.citation,
        **_responsible_ai(Record.of(release)),
        "distribution": [_file(path, data) for path, data in files.items()],
        "recordSet": [_record_set(table) for table in found],
    }
    usage = f'mlcroissant.Dataset("croissant.json").records("{found[0].name}")'
    stated = {key: value for key, value in metadata.items() if value}
    return files | {
        "croissant.json": orjson.dumps(stated, option=orjson.OPT_INDENT_2),
        "README.md": card(release, usage, found).encode(),
    }


def _responsible_ai(record: Record) -> dict[str, str | list[str]]:
    release = record.release
    models = sum(labeller.kind == "model" for labeller in release.labellers)
    return {
        "rai:dataCollection": " ".join(record.provenance()),
        "rai:dataCollectionMissingData": " ".join(record.missing()),
        "rai:dataAnnotationProtocol": [
            "\n".join(filter(None, [scheme.question, *definitions(scheme), scheme.rule, scheme.guideline]))
            for scheme in release.schemes
        ],
        "rai:dataAnnotationPlatform": "Goldpack",
        "rai:dataAnnotationAnalysis": record.agreement(),
        "rai:annotationsPerItem": " ".join(
            f"{each.name}: {count(each.labels, 'label')} on {count(each.items, 'item')}."
            for each in record.summary.schemes
        ),
        "rai:annotatorDemographics": "Not recorded." if release.labellers else "",
        "rai:machineAnnotationTools": f"{count(models, 'model')} labelled or decided gold." if models else "",
        "rai:dataBiases": record.audit(),
        "rai:dataLimitations": record.limits(),
        "rai:dataUseCases": "Evaluating models' scientific judgment.",
        "rai:personalSensitiveInformation": "Labellers appear under pseudonyms. Papers name their authors.",
    }


def _file(path: str, data: bytes) -> dict[str, str]:
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": path,
        "encodingFormat": "application/x-parquet",
        "sha256": sha256(data),
    }


def _record_set(table: Table) -> dict[str, object]:
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{table.name}/{name}",
            "name": name,
            "dataType": "sc:Integer" if kind == "integer" else "sc:Text",
            "repeated": kind == "texts",
            "source": {"fileObject": {"@id": _path(table)}, "extract": {"column": name}},
        }
        for name, kind in table.columns.items()
    ]
    return {
        "@type": "cr:RecordSet",
        "@id": table.name,
        "name": table.name,
        "description": table.about,
        "field": fields,
    }


def _path(table: Table) -> str:
    return f"{table.name}.parquet"
