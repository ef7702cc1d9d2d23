-- Python answers for each row of an episode. They are gathered here, so that keys and times keep
-- their types.
CREATE MACRO $subout.entities(
    source, id := NULL, $options, model := NULL,
    meta := NULL, meta_id := NULL, data_key := NULL, $meta_options
) AS TABLE
WITH __subout_rows AS (
    SELECT
        __subout_key.*,
        unnest(__subout_entities(__subout_done, __subout_position)) AS __subout_result,
        NULL::TIMESTAMP AS __subout_never
    FROM $subout._run(
        'entities',
        struct_pack(
            id := id, $option_fields,
            meta_id := meta_id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(id) || $subout._names(partition_by)
            || $subout._names(entity) || $subout._names("time"),
        len($subout._names(id)) = 0,
        source, meta, model
    )
), __subout_parts AS (
    SELECT
        __subout_result,
        struct_pack(*COLUMNS(lambda __subout_c: $subout._returns(
            __subout_c, $subout._names(partition_by) || $subout._names(entity), false
        ))) AS __subout_owner,
        struct_extract_at(struct_pack(*COLUMNS(lambda __subout_c:
            __subout_c = '__subout_never' OR $subout._folded(__subout_c) IN $subout._names("time")
        )), 1) AS __subout_time,
        -- A key is a value if it has one column, and otherwise a struct.
        struct_extract_at(struct_pack(*COLUMNS(lambda __subout_c:
            $subout._returns(__subout_c, $subout._names(id), false)
        )), 1) AS __subout_value,
        struct_pack(*COLUMNS(lambda __subout_c: CASE len($subout._names(id))
            WHEN 0 THEN NOT starts_with(__subout_c, '__subout_') OR __subout_c = '__subout_nothing'
            WHEN 1 THEN __subout_c = '__subout_end'
            ELSE $subout._folded(__subout_c) IN $subout._names(id)
        END)) AS __subout_struct
    FROM __subout_rows
), __subout_episodes AS (
    SELECT
        first(__subout_owner ORDER BY __subout_result.__subout_place) AS __subout_owner,
        first(__subout_result) AS __subout_verdict,
        count(*) AS row_count,
        arg_min(__subout_time, __subout_result.__subout_place) AS since,
        arg_max(__subout_time, __subout_result.__subout_place) AS "until",
        list(
            COLUMNS(lambda __subout_c: __subout_c = CASE len($subout._names(id))
                WHEN 1 THEN '__subout_value' ELSE '__subout_struct'
            END)
            ORDER BY __subout_result.__subout_place
        ) AS keys
    FROM __subout_parts
    GROUP BY __subout_result.__subout_entity
)
SELECT
    __subout_owner.* EXCLUDE (__subout_end),
    __subout_verdict.is_outlier, __subout_verdict.outlier_score, __subout_verdict.outlier_rank,
    row_count, since, "until", keys, __subout_verdict.reason
FROM __subout_episodes;

COMMENT ON MACRO TABLE $subout.entities IS
    'One row per entity: its verdict, score and rank, and the episode that set them.';
