"""Pictures' features on disk, filed by the content of the picture and of the backbone."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import numpy as np

from choicelens.errors import ChoiceError
from choicelens.paths import cache_folder

SCHEMA = "CREATE TABLE IF NOT EXISTS features (picture INTEGER PRIMARY KEY, vector BLOB)"
WAIT_SECONDS = 60  # for another process that is writing


class FeatureCache:
    """One SQLite file for a backbone, which several processes can share. Deleting it is safe.

    Parameters
    ----------
    backbone : str
        A digest of the weights, and of every setting that bears on the features.
    """

    def __init__(self, backbone: str) -> None:
        self.path = cache_folder() / f"features-{backbone}.sqlite"

    def read(self, pictures: Sequence[int]) -> dict[int, np.ndarray]:
        """The features of those pictures that have any, by their fingerprints."""
        with self._opened() as database:
            query = "SELECT picture, vector FROM features WHERE picture = ?"
            rows = (row for picture in pictures for row in database.execute(query, [picture]))
            return {picture: np.frombuffer(vector, np.float32) for picture, vector in rows}

    def write(self, features: Mapping[int, np.ndarray]) -> None:
        """Keep some pictures' features."""
        rows = [(picture, vector.tobytes()) for picture, vector in features.items()]
        with self._opened() as database:
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=WAIT_SECONDS)) as database, database:
                database.execute(SCHEMA)
                yield database
        except (OSError, sqlite3.Error) as error:
            raise ChoiceError(
                f"The cache of picture features, `{self.path}`, cannot be used: {error}. Delete "
                "that file, or set CHOICELENS_CACHE to a folder that can be written."
            ) from error
