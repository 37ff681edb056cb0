"""Conclusions and hypothesis sets from CSV and xlsx. docs/building-packs.md lists the columns."""

from accounts.errors import Refused
from accounts.models import Project
from annotation.formats.content import Kind
from annotation.formats.files import InputFile, Problems
from annotation.formats.layouts import note_repeated_ids
from annotation.formats.records import Bundle
from annotation.formats.tables import read_tables
from annotation.importing.spreadsheets import conclusions, sets
from annotation.importing.spreadsheets.sheet import Sheet
from annotation.models import Subject


def read_spreadsheet(project: Project, file: InputFile) -> Bundle:
    """Reads the project, since a row may name a pack or a paper that is already there. Writes nothing."""
    known = [name for layout in (conclusions, sets) for names in layout.COLUMNS.values() for name in names]
    bundle, problems, unread = Bundle(file.name, layout="Spreadsheet"), Problems(), []
    for table in read_tables(file, known):
        if table.find(*conclusions.COLUMNS["text"]) is not None:
            schemes = project.schemes.filter(subject=Kind.CONCLUSION)
            subjects = Subject.objects.filter(pack__project=project, kind=Kind.CONCLUSION)
            packs = project.packs.filter(is_set=False)
            sheet = Sheet(table, conclusions.COLUMNS, schemes, {"pack": packs, "id": subjects})
            bundle.entries += conclusions.read(project, sheet, problems)
        elif table.find(*sets.COLUMNS["true"], *sets.COLUMNS["candidate"]) is not None:
            schemes = project.schemes.filter(subject=Kind.HYPOTHESIS_SET)
            sheet = Sheet(table, sets.COLUMNS, schemes, {"id": project.packs.filter(is_set=True)})
            bundle.entries += sets.read(sheet, problems)
        else:
            raise Refused(
                f"{table.name} needs a column “conclusion”, “true hypothesis” or “candidate”. A list of "
                "papers is imported under Library. Its columns are:",
                table.titles(),
            )
        unread += sheet.unread()
    note_repeated_ids(bundle, problems)
    problems.refuse_if_any()
    if not bundle.entries:
        raise Refused(f"{file.name} has a header, and no rows under it.")
    if unread:
        bundle.layout += f" (columns not read: {', '.join(unread)[:300]})"
    return bundle
