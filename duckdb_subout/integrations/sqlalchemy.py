"""A SQLAlchemy plugin: `duckdb:///bank.duckdb?plugin=subout` gives every connection the functions.

`&subout_catalog=name` registers them under another name.
"""

from typing import Any

from ..bridge.registration import register
from ..errors import SuboutError
from ..extras import require

_sqlalchemy = require("sqlalchemy", "sqlalchemy")
_CATALOG = "subout_catalog"


class SuboutPlugin(_sqlalchemy.engine.CreateEnginePlugin):  # type: ignore[name-defined]
    def __init__(self, url: Any, kwargs: dict[str, Any]) -> None:
        super().__init__(url, kwargs)
        if url.get_backend_name() != "duckdb":
            raise SuboutError(f"plugin=subout needs a duckdb:// URL, not {url.drivername}://")
        require("duckdb_engine", "sqlalchemy")
        self.catalog = url.query.get(_CATALOG, "subout")

    def update_url(self, url: Any) -> Any:
        return url.difference_update_query([_CATALOG])

    def engine_created(self, engine: Any) -> None:
        _sqlalchemy.event.listen(engine, "connect", self._register)

    def _register(self, connection: Any, record: Any) -> None:
        # duckdb-engine's cursor() is no DuckDB cursor, but duplicate() passes through to one.
        # It lives as long as the pooled connection, for the functions to look at files with.
        record.info["subout"] = own = connection.duplicate()
        try:
            register(own, self.catalog)
        except SuboutError as error:
            connection.close()
            raise SuboutError(f"{error}. In the URL, add &{_CATALOG}=mining") from None
