"""Reading a table that is too large for memory."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from choicelens.data.files import archives, headers
from choicelens.data.names import locate
from choicelens.errors import ChoiceError

CHUNK_ROWS = 200_000
PART_BYTES = 16_000_000  # of the file as stored
MOST_PARTS = 200  # each is an open file, and macOS allows 256


def chunks(path: Path, texts: list[str], numbers: list[str]) -> Iterator[pd.DataFrame]:
    """Some columns of a CSV file, plain or compressed, a run of rows at a time. Junk is NaN."""
    if not path.is_file():
        raise ChoiceError(f"There is no file `{path}`.")
    try:
        with archives.opened(path) as source:
            header = headers.find_header(source.read(headers.HEAD_BYTES), texts + numbers)
        named = {header.cells[locate("column", x, header.cells)]: x for x in texts + numbers}
        # A count has few spellings, and each is then converted once.
        types = {cell: str if name in texts else "category" for cell, name in named.items()}
        with archives.opened(path) as source:
            source.read(header.size)
            for raw in header.parse(source, usecols=[*named], dtype=types, chunksize=CHUNK_ROWS):
                chunk = raw.rename(columns=named)
                yield chunk[texts].assign(**{name: _numbers(chunk[name]) for name in numbers})
    except archives.READ_ERRORS as error:
        raise ChoiceError(f"`{path}` cannot be read as a table: {error}") from error


def _numbers(cells: pd.Series) -> np.ndarray:
    """A categorical column as numbers. A blank has the code -1, and so takes the last value."""
    values = pd.to_numeric(cells.cat.categories, errors="coerce")
    return np.append(values, np.nan)[cells.cat.codes]


def regrouped(runs: Iterator[pd.DataFrame], key: str, source: Path) -> Iterator[pd.DataFrame]:
    """The rows of a file again, in parts that each hold all the rows of their keys.

    They wait in temporary files meanwhile, so that only one part is in memory.
    """
    first = next(runs)
    count = min(math.ceil(source.stat().st_size / PART_BYTES), MOST_PARTS)
    schema = pa.Schema.from_pandas(first, preserve_index=False)
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(count)]
        writers = [pa.ipc.new_stream(file, schema) for file in files]
        for rows in chain([first], runs):
            parts = pd.util.hash_array(rows[key].to_numpy()) % np.uint64(count)
            table = pa.Table.from_pandas(rows, schema)
            for part, positions in rows.groupby(parts).indices.items():
                writers[part].write(table.take(positions))
        for writer, file in zip(writers, files, strict=True):
            writer.close()
            file.seek(0)
            yield pa.ipc.open_stream(file).read_pandas()
