bank:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: bank.duckdb
      threads: 4
      plugins:
        - module: duckdb_subout.integrations.dbt
