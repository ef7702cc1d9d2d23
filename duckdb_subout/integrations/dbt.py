"""A dbt-duckdb plugin. In a profile, list `module: duckdb_subout.integrations.dbt` in `plugins`."""

from typing import Any

from duckdb import DuckDBPyConnection

from ..bridge.registration import register
from ..errors import SuboutError
from ..extras import require

_plugins = require("dbt.adapters.duckdb.plugins", "dbt")


class Plugin(_plugins.BasePlugin):  # type: ignore[name-defined]
    """dbt-duckdb looks the class up by this name."""

    def initialize(self, plugin_config: dict[str, Any]) -> None:
        for name in sorted(plugin_config.keys() - {"catalog"}):
            raise SuboutError(f"the dbt plugin has no setting {name!r}; its only one is catalog")
        self.catalog = plugin_config.get("catalog", "subout")

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        register(conn, self.catalog)
