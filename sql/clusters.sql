CREATE MACRO $subout.clusters(source, id := NULL, $options) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_clusters(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'clusters',
        struct_pack(id := id, $option_fields),
        struct_pack($reading_fields),
        $subout._names(partition_by),
        false,
        source
    )
);

COMMENT ON MACRO TABLE $subout.clusters IS
    'One row per subspace cluster, with a description and a SQL predicate.';
