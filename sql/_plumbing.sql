-- What the public macros share. Registration fills in each name that starts with a dollar sign:
-- the catalog, the database's name in Python, and the options declared in options.py.
--
-- DuckDB's Python client has no table functions, so a call is a job made of scalar UDFs: open it,
-- send it the rows, advance it until it is done, and fetch each row's results by position.
-- Internal names start with __subout so that they hide none of the caller's tables or columns.
--
-- The UDFs have side effects but do not say so, or DuckDB 2 would repeat the job for every outer
-- row of a correlated subquery. Two devices make each call happen exactly once all the same. Its
-- result is unnested, so that no filter takes a copy of the call. And one argument comes from a
-- table function or unnest, so that it is not folded into a constant, nor made once for equal rows.
-- DuckDB's own volatile functions stand only where it overlooks them: error() in a filter, and the
-- ids of the query in the arguments of a table function.

-- As DuckDB compares names: only ASCII letters have a case.
CREATE MACRO $subout._folded(name) AS
    translate(name, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz');

-- A column name, a list of names or NULL, as a list of folded names.
CREATE MACRO $subout._names(names) AS list_transform(
    CASE
        WHEN names IS NULL THEN []::VARCHAR[]
        WHEN contains(typeof(names), '[') THEN names::VARCHAR[]
        ELSE [names::VARCHAR]
    END,
    lambda __subout_name: $subout._folded(__subout_name)
);

-- Whether a source column comes back. The sentinel always does, so that COLUMNS finds one.
CREATE MACRO $subout._returns(name, names, everything) AS
    (everything AND name <> '__subout_each') OR name = '__subout_end'
    OR list_contains(names, $subout._folded(name));

-- The rows of a table or file. Python writes the query, while this one is being bound.
CREATE MACRO $subout._read(__subout_source, __subout_role, __subout_reading) AS TABLE
FROM query(CASE
    WHEN __subout_source IS NULL THEN 'SELECT 0 AS __subout_nothing'
    ELSE __subout_source_query(__subout_source::VARCHAR, struct_insert(
        __subout_reading,
        role := __subout_role, database := $database,
        external_access := current_setting('enable_external_access'),
        search_path := current_setting('file_search_path')
    ))
END);
COMMENT ON MACRO TABLE $subout._read IS $mark;

-- Those, and a sentinel row that shows their columns even if there are no others.
CREATE MACRO $subout._rows(__subout_source, __subout_role, __subout_reading) AS TABLE
    SELECT *, unnest([0]) AS __subout_each
    FROM (
        FROM $subout._read(__subout_source, __subout_role, __subout_reading)
        UNION ALL BY NAME SELECT true AS __subout_end
    );

-- DuckDB 1.5 cannot put a VARIANT into Arrow.
CREATE MACRO $subout._for_arrow(value) AS replace_type(value, NULL::VARIANT, NULL::VARCHAR);

CREATE MACRO $subout._send(job, slot, value) AS __subout_send(job, slot, $subout._for_arrow(value));

CREATE MACRO $subout._is_token(reply) AS CASE
    WHEN reply IS NULL THEN false WHEN starts_with(reply, 'job ') THEN true ELSE error(reply)
END;

-- Runs a job. Returns each source row's wanted columns, its position, and the finished job.
CREATE MACRO $subout._run(
    __subout_function, __subout_arguments, __subout_reading, __subout_names, __subout_everything,
    __subout_source, __subout_meta := NULL, __subout_model := NULL, __subout_is_run := true
) AS TABLE
WITH __subout_job AS MATERIALIZED (
    SELECT reply AS job
    FROM (
        SELECT unnest([__subout_open(__subout_function, struct_insert(
            __subout_arguments,
            source := __subout_source, meta := __subout_meta, model := __subout_model,
            threads := current_setting('threads'),
            memory_limit := current_setting('memory_limit'),
            progress := current_setting('enable_progress_bar'),
            arrow_lossless_conversion := current_setting('arrow_lossless_conversion'),
            arrow_output_list_view := current_setting('arrow_output_list_view'),
            produce_arrow_string_view := current_setting('produce_arrow_string_view'),
            plan := __subout_plan(__subout_is_run)
        ), __subout_query)]) AS reply
        FROM repeat(
            {connection: $database || current_connection_id(), number: current_query_id()}, 1
        ) AS __subout_caller(__subout_query)
    )
    WHERE $subout._is_token(reply)
), __subout_sent AS MATERIALIZED (
    SELECT
        struct_pack(*COLUMNS(
            lambda __subout_c: $subout._returns(__subout_c, __subout_names, __subout_everything)
        )) AS __subout_key,
        $subout._send((FROM __subout_job), 'source', struct_pack(*COLUMNS(*))) AS __subout_position
    FROM $subout._rows(
        __subout_source, if(__subout_model IS NULL, 'source', 'score'), __subout_reading
    )
)
SELECT __subout_key, __subout_position, __subout_done
FROM __subout_sent, (
    SELECT max(reply) AS __subout_done
    FROM (
        FROM (
            -- One call for each batch of an endless range; between two, DuckDB can stop the
            -- query. The counts make the job wait for its rows.
            SELECT unnest([__subout_advance((FROM __subout_job), __subout_step,
                (SELECT count(__subout_position) FROM __subout_sent) + (
                    SELECT count($subout._send((FROM __subout_job), 'meta', struct_pack(*COLUMNS(*))))
                    FROM $subout._rows(
                        __subout_meta, if(__subout_model IS NULL, 'meta', 'score'), __subout_reading
                    )
                    WHERE __subout_meta IS NOT NULL
                ) + (
                    SELECT count($subout._send((FROM __subout_job), 'model', struct_pack(*COLUMNS(*))))
                    FROM $subout._rows(__subout_model, 'model', __subout_reading)
                    WHERE __subout_model IS NOT NULL
                )
            )]) AS reply
            FROM range(1e12::BIGINT) AS __subout_range(__subout_step)
        )
        WHERE $subout._is_token(reply) LIMIT 1
    )
)
WHERE __subout_position < CASE WHEN __subout_done IS NOT NULL THEN 1e18::BIGINT END;
