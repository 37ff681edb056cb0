"""The order of the tour."""

import statistics
import sys
from typing import TYPE_CHECKING

from perf.study import Site, Study, fill, installation, settle

if TYPE_CHECKING:
    from perf.tour.visitor import Record

Medians = dict[tuple[str, str], float]


def measure(items: int) -> Medians:
    with installation() as site:
        record = tour(site, fill(items), items)
        for route in record.untimed():
            print(f"Not timed: {route}", file=sys.stderr)
    return {step: statistics.median(seconds) for step, seconds in record.seconds.items()}


def tour(site: Site, study: Study, items: int) -> Record:
    from accounts.database import execute
    from annotation import search
    from perf.tour import building, evaluating, labelling, people
    from perf.tour.visitor import Record, Terminal
    from tests.fixtures.models import save_model

    model = save_model(site.data_dir.with_name("model"))
    while search.index_some():
        pass
    record = Record()
    terminal = Terminal(record, site)
    people.visit(record, site, study.admin, terminal)
    building.visit(record, site, study.admin, terminal, items)
    labelling.label(record, site, study)
    labelling.compare(record, site, study, terminal, items)
    labelling.adjudicate(record, site, study)
    settle(study)
    execute("VACUUM ANALYZE", {})  # As PostgreSQL would have, in the weeks that settling takes.
    labelling.practise(record, site, study)
    release = evaluating.release(record, site, study, terminal)
    evaluating.evaluate(record, site, study, terminal, release, model)
    labelling.change_the_study(record, site, study)
    evaluating.wind_up(record, site, study, terminal, release)
    return record
