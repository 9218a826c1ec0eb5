"""Parquet, a few rows at a time. Values keep their types, as in JSON."""

from collections import Counter
from collections.abc import Iterator

from reins.errors import SourceError, needs_extra
from reins.sources.records import Reading, Record, record_of

_BATCH_ROWS = 256
_BUFFER_BYTES = 1 << 20


def read_parquet(reading: Reading) -> Iterator[Record]:
    name = reading.name
    try:
        import pyarrow  # type: ignore[import-untyped]
        from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]
    except ImportError:
        raise SourceError(needs_extra(f"{name}: Parquet", "parquet")) from None
    try:
        # Without these settings a whole row group, often the whole file, is read at once.
        file = ParquetFile(reading.file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        for column, count in Counter(file.schema_arrow.names).items():
            if count > 1:
                raise SourceError(f"{name}: {count} columns are named `{column}`; rename one")
        batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
        for number, row in enumerate(rows, 1):
            yield record_of(row, f"{name}:{number}", f"{name}:{number}")
    except (pyarrow.ArrowException, ValueError, KeyError, OverflowError) as error:
        raise SourceError(f"{name}: cannot be read as Parquet: {error}") from None
