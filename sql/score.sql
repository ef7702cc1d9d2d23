-- The job only loads the model. Source rows stream past it, so they need not fit in memory.
CREATE MACRO $subout.score(
    model, source, id := NULL, partition_by := NULL, meta := NULL, meta_id := NULL, data_key := NULL,
    $reading
) AS TABLE
WITH __subout_loaded AS MATERIALIZED (
    SELECT __subout_done
    FROM $subout._run(
        'score',
        struct_pack(
            id := id, partition_by := partition_by, meta_id := meta_id, data_key := data_key,
            $reading_fields
        ),
        struct_pack($reading_fields),
        $subout._names(NULL),
        false,
        NULL, meta, model
    )
)
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT
        struct_pack(*COLUMNS(lambda __subout_c: $subout._returns(
            __subout_c,
            $subout._names(id) || $subout._names(partition_by),
            len($subout._names(id)) = 0
        ))) AS __subout_key,
        unnest(__subout_score((FROM __subout_loaded), $subout._for_arrow(struct_pack(*COLUMNS(*)))))
            AS __subout_result
    FROM (
        SELECT *, NULL::BOOLEAN AS __subout_end
        FROM $subout._read(source, 'score', struct_pack($reading_fields))
    )
);

COMMENT ON MACRO TABLE $subout.score IS
    'One row per source row: its verdict, score and reason under a model from subout.fit.';
