CREATE MACRO $subout.findings(
    source, id := NULL, top := 20, $options, model := NULL,
    meta := NULL, meta_id := NULL, data_key := NULL, $meta_options
) AS TABLE
SELECT __subout_result.*
FROM (
    SELECT unnest(__subout_findings(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'findings',
        struct_pack(
            id := id, top := top, $option_fields,
            meta_id := meta_id, data_key := data_key, $meta_option_fields
        ),
        struct_pack($reading_fields),
        $subout._names(NULL), false,
        source, meta, model
    )
);

COMMENT ON MACRO TABLE $subout.findings IS
    'One row per group of rows with one cause: what it is, and a predicate that selects it.';
