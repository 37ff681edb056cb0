"""Chooses the reader for a file that someone imports."""

from pathlib import PurePath

from accounts.collector import without_collector
from accounts.errors import Refused
from accounts.models import Project
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.formats.medevidence import parse_mapping
from annotation.formats.records import Bundle
from annotation.importing.spreadsheets import read_spreadsheet

SPREADSHEETS = {".csv", ".tsv", ".xlsx", ".xls", ".ods"}


@without_collector()
def read_upload(project: Project, file: InputFile, papers: InputFile | None, mapping: str) -> Bundle:
    if PurePath(file.name).suffix.lower() not in SPREADSHEETS:
        return read_bundle(file, papers, parse_mapping(mapping))
    if papers or mapping:
        raise Refused("A spreadsheet takes neither a papers file nor a certainty mapping.")
    return read_spreadsheet(project, file)
