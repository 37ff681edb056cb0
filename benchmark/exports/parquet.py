"""Tables as Parquet. Its schema stops readers from inferring a number or a date from an id such as `01`."""

import io
from itertools import batched

import pyarrow as pa
import pyarrow.parquet as pq

from benchmark.exports.tables import Row, Table

ROW_GROUP_SIZE = 1000
_ARROW_TYPES = {"text": pa.string(), "texts": pa.list_(pa.string()), "integer": pa.int64()}


def write_parquet(table: Table, rows: list[Row]) -> bytes:
    """Return `rows`, which are some or all of the rows of `table`, under the table's schema."""
    schema = pa.schema({name: _ARROW_TYPES[column_type] for name, column_type in table.columns.items()})
    output = io.BytesIO()
    with pq.ParquetWriter(output, schema, compression="zstd") as writer:
        for row_group in batched(rows, ROW_GROUP_SIZE, strict=False):
            writer.write_table(pa.Table.from_pylist(list(row_group), schema))
    return output.getvalue()
