-- What the public macros share. Registration fills in each name that starts with a dollar sign:
-- the catalog, and the options declared in duckdb_subout/options.py.
--
-- DuckDB's Python client has no table functions, so a call is a job made of scalar UDFs: open it,
-- send it the rows, advance it until it is done, and fetch each row's results by position.
-- Internal names start with __subout so that they hide none of the caller's tables or columns.

-- Stands in for a table that was not given.
CREATE VIEW $subout._nothing AS SELECT 0 AS __subout_nothing;
COMMENT ON VIEW $subout._nothing IS $mark;

-- A path is quoted, or its dots would be read as a schema.
CREATE MACRO $subout._table_name(source) AS CASE
    WHEN source IS NULL THEN $nothing
    WHEN regexp_matches(source::VARCHAR, '^[^"]*[/\\*]')
        THEN '"' || replace(source::VARCHAR, '"', '""') || '"'
    ELSE source::VARCHAR
END;

-- A column name, a list of names or NULL, as a list in lower case.
CREATE MACRO $subout._names(names) AS list_transform(
    CASE
        WHEN names IS NULL THEN []::VARCHAR[]
        WHEN contains(typeof(names), '[') THEN names::VARCHAR[]
        ELSE [names::VARCHAR]
    END,
    lambda __subout_name: lower(__subout_name)
);

-- Whether a source column comes back. The sentinel always does, so that COLUMNS finds one.
CREATE MACRO $subout._returns(name, names, everything) AS
    everything OR name = '__subout_end' OR list_contains(names, lower(name));

-- The rows of a table, and a sentinel row that shows its columns even if it has no others.
CREATE MACRO $subout._rows(__subout_source) AS TABLE
    FROM query_table($subout._table_name(__subout_source))
    UNION ALL BY NAME SELECT true AS __subout_end;

CREATE MACRO $subout._token(reply) AS
    CASE WHEN starts_with(reply, 'job ') THEN reply ELSE error(reply) END;

-- Runs a job. Returns each source row's wanted columns, its position, and the finished job.
CREATE MACRO $subout._run(
    __subout_function, __subout_arguments, __subout_names, __subout_everything,
    __subout_source, __subout_meta := NULL, __subout_model := NULL
) AS TABLE
WITH RECURSIVE __subout_job AS MATERIALIZED (
    SELECT $subout._token(reply) AS job
    FROM (
        SELECT __subout_open(__subout_function, struct_insert(
            __subout_arguments,
            source := __subout_source, meta := __subout_meta, model := __subout_model,
            threads := current_setting('threads'),
            memory_limit := current_setting('memory_limit'),
            progress := current_setting('enable_progress_bar'),
            arrow_lossless_conversion := current_setting('arrow_lossless_conversion'),
            arrow_output_list_view := current_setting('arrow_output_list_view'),
            produce_arrow_string_view := current_setting('produce_arrow_string_view'),
            main_thread := __subout_main_thread(0)
        )) AS reply
    )
), __subout_sent AS MATERIALIZED (
    SELECT
        struct_pack(*COLUMNS(
            lambda __subout_c: $subout._returns(__subout_c, __subout_names, __subout_everything)
        )) AS __subout_key,
        __subout_send((FROM __subout_job), 'source', struct_pack(*COLUMNS(*))) AS __subout_position
    FROM $subout._rows(__subout_source)
), __subout_steps(job, reply) AS (
    -- The counts are only there to make the job wait for its rows.
    SELECT job, __subout_advance(job,
        (SELECT count(__subout_position) FROM __subout_sent)
        + (
            SELECT count(__subout_send((FROM __subout_job), 'meta', struct_pack(*COLUMNS(*))))
            FROM $subout._rows(__subout_meta) WHERE __subout_meta IS NOT NULL
        ) + (
            SELECT count(__subout_send((FROM __subout_job), 'model', struct_pack(*COLUMNS(*))))
            FROM $subout._rows(__subout_model) WHERE __subout_model IS NOT NULL
        )
    )
    FROM __subout_job
    UNION ALL
    SELECT job, __subout_advance(job, 0) FROM __subout_steps WHERE reply IS NULL
)
SELECT __subout_key, __subout_position, __subout_done
FROM __subout_sent, (
    SELECT max($subout._token(reply)) AS __subout_done FROM __subout_steps WHERE reply IS NOT NULL
)
WHERE __subout_position < CASE WHEN __subout_done IS NOT NULL THEN 1e18::BIGINT END;
