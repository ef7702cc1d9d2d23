CREATE MACRO $subout.universe_outliers(
    meta, id, "data", data_id := NULL, data_key := NULL, $options, $meta_options
) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_universe_outliers(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'universe_outliers',
        struct_pack(
            id := data_id, $option_fields,
            meta_id := id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(data_id) || $subout._names(partition_by)
            || if(len($subout._names(data_key)) > 0, $subout._names(data_key), $subout._names(id)),
        false,
        "data", meta
    )
);

COMMENT ON MACRO TABLE $subout.universe_outliers IS
    'One row per row of data: how unusual it is among the rows of its peer group in meta.';
