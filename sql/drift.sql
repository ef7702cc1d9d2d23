-- One job loads the model, and counts the source's rows as they stream past it.
CREATE MACRO $subout.drift(model, source, exclude := NULL, $reading) AS TABLE
WITH __subout_loaded AS MATERIALIZED (
    SELECT __subout_done
    FROM $subout._run(
        'drift', struct_pack(ignored := exclude, streamed := source, $reading_fields),
        struct_pack($reading_fields), $subout._names(NULL), false, NULL, NULL, model
    )
), __subout_counted AS MATERIALIZED (
    SELECT count(__subout_tally(
        (FROM __subout_loaded), $subout._for_arrow(struct_pack(*COLUMNS(*)))
    )) AS __subout_rows
    FROM $subout._rows(source, 'score', struct_pack($reading_fields))
)
SELECT __subout_result.*
FROM (
    SELECT unnest(__subout_drift((FROM __subout_loaded), __subout_rows)) AS __subout_result
    FROM __subout_counted
);

COMMENT ON MACRO TABLE $subout.drift IS
    'One row per feature of a model, and per fault of the whole load: whether it has drifted, and how.';
