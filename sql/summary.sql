CREATE MACRO $subout.summary(
    source := NULL, id := NULL, $options, model := NULL,
    meta := NULL, meta_id := NULL, data_key := NULL, $meta_options
) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_summary(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'summary',
        struct_pack(
            id := id, $option_fields,
            meta_id := meta_id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(partition_by),
        false,
        source, meta, model
    )
);

COMMENT ON MACRO TABLE $subout.summary IS
    'One row per run or group: the options as used, and how each column was treated.';
