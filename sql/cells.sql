CREATE MACRO $subout.cells(
    source, id := NULL, top := 100, $options, model := NULL,
    meta := NULL, meta_id := NULL, data_key := NULL, $meta_options
) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_cells(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'cells',
        struct_pack(
            id := id, top := top, $option_fields,
            meta_id := meta_id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(id) || $subout._names(partition_by),
        len($subout._names(id)) = 0,
        source, meta, model
    )
);

COMMENT ON MACRO TABLE $subout.cells IS
    'One row per doubtful cell, the top ones: its value, the expected value, and why.';
