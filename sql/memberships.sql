CREATE MACRO $subout.memberships(source, id := NULL, $options) AS TABLE
SELECT __subout_key.* EXCLUDE (__subout_end), __subout_result.*
FROM (
    SELECT __subout_key, unnest(__subout_memberships(__subout_done, __subout_position)) AS __subout_result
    FROM $subout._run(
        'memberships',
        struct_pack(id := id, $option_fields),
        struct_pack($reading_fields),
        $subout._names(id) || $subout._names(partition_by),
        len($subout._names(id)) = 0,
        source
    )
);

COMMENT ON MACRO TABLE $subout.memberships IS
    'One row per source row and cluster that holds it.';
