CREATE MACRO $subout.explain(
    source, id := NULL, top := 100, keys := NULL, $options, model := NULL,
    meta := NULL, meta_id := NULL, data_key := NULL, $meta_options
) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_explain(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'explain',
        struct_pack(
            id := id, top := top, keys := keys, $option_fields,
            meta_id := meta_id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(id) || $subout._names(partition_by),
        len($subout._names(id)) = 0,
        source, meta, model
    )
);

COMMENT ON MACRO TABLE $subout.explain IS
    'One row per feature of the top rows or the given keys: value, expected, contribution.';
