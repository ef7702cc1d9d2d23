CREATE MACRO $subout.fit(
    source, id := NULL, $options,
    meta := NULL, meta_id := NULL, data_key := NULL, $meta_options
) AS TABLE
SELECT COLUMNS(lambda __subout_c: __subout_c <> 'history_until' OR "time" IS NOT NULL)
FROM (SELECT __subout_result.* FROM (
    SELECT unnest(__subout_fit(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'fit',
        struct_pack(
            id := id, $option_fields,
            meta_id := meta_id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(NULL),
        false,
        source, meta
    )
));

COMMENT ON MACRO TABLE $subout.fit IS
    'A model of the source as an ordinary table, for subout.score.';
