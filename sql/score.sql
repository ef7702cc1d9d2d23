-- A model that follows time takes its source whole. A column marks such a model, and a type is
-- known while the query is planned, so only one of the two ways is ever run.
CREATE MACRO $subout._follows_time(__subout_model, __subout_reading) AS contains(
    lower(typeof((
        SELECT struct_pack(*COLUMNS(*))
        FROM $subout._read(__subout_model, 'model', __subout_reading)
    ))),
    'history_until'
);

-- The job only loads the model. Source rows stream past it, so they need not fit in memory. Each
-- step of the delay holds back a batch, so that Python has a whole block when it is asked for the
-- first result. The rows carry the job along, since a join to it after that could gather them all.
-- The last window keeps filters from dropping rows whose results are waiting.
CREATE MACRO $subout._score_streamed(
    __subout_arguments, __subout_reading, __subout_names, __subout_everything,
    __subout_source, __subout_meta, __subout_model
) AS TABLE
WITH __subout_loaded AS MATERIALIZED (
    SELECT __subout_done
    FROM $subout._run(
        'score', __subout_arguments, __subout_reading, $subout._names(NULL), false,
        NULL, __subout_meta, __subout_model,
        NOT $subout._follows_time(__subout_model, __subout_reading)
    )
)
SELECT __subout_key, __subout_result
FROM (
    SELECT
        __subout_key,
        unnest(__subout_score(__subout_job, __subout_position)) AS __subout_result
    FROM $delay_starts(
        SELECT
            __subout_key,
            __subout_done[5:]::UUID AS __subout_job,
            unnest(__subout_feed(__subout_done, __subout_row)) AS __subout_position
        FROM (
            SELECT
                struct_pack(*COLUMNS(lambda __subout_c:
                    $subout._returns(__subout_c, __subout_names, __subout_everything)
                )) AS __subout_key,
                $subout._for_arrow(struct_pack(*COLUMNS(*))) AS __subout_row,
                (FROM __subout_loaded) AS __subout_done
            FROM (
                SELECT *, NULL::BOOLEAN AS __subout_end
                FROM $subout._read(__subout_source, 'score', __subout_reading)
            )
        )
    )$delay_ends
)
QUALIFY row_number() OVER () > 0;

CREATE MACRO $subout._score(
    __subout_arguments, __subout_reading, __subout_names, __subout_everything,
    __subout_source, __subout_meta, __subout_model
) AS TABLE
FROM $subout._score_streamed(
    __subout_arguments, __subout_reading, __subout_names, __subout_everything,
    __subout_source, __subout_meta, __subout_model
)
WHERE NOT $subout._follows_time(__subout_model, __subout_reading)
UNION ALL
FROM (
    SELECT __subout_key, unnest(__subout_score_whole(__subout_done, __subout_position))
    FROM $subout._run(
        'score', __subout_arguments, __subout_reading, __subout_names, __subout_everything,
        __subout_source, __subout_meta, __subout_model,
        $subout._follows_time(__subout_model, __subout_reading)
    )
)
WHERE $subout._follows_time(__subout_model, __subout_reading);

CREATE MACRO $subout.score(
    model, source, id := NULL, partition_by := NULL, meta := NULL, meta_id := NULL, data_key := NULL,
    $reading, entity := NULL, "time" := NULL
) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM $subout._score(
    struct_pack(
        id := id, partition_by := partition_by, meta_id := meta_id, data_key := data_key,
        $reading_fields, entity := entity, "time" := "time"
    ),
    struct_pack($reading_fields),
    $subout._names(id) || $subout._names(partition_by),
    len($subout._names(id)) = 0,
    source, meta, model
);

COMMENT ON MACRO TABLE $subout.score IS
    'One row per source row: its verdict, score and reason under a model from subout.fit.';
