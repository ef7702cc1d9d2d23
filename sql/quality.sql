CREATE MACRO $subout.quality(source, id := NULL, label := NULL, $options) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_quality(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'quality',
        struct_pack(id := id, label := label, $option_fields),
        struct_pack($reading_fields),
        $subout._names(partition_by),
        false,
        source
    )
);

COMMENT ON MACRO TABLE $subout.quality IS
    'Purity of the clusters against a label column, and the share of rows they cover.';
