{# Fails with a row for each change, if a model or source is not like a baseline from subout.fit. #}
{% test no_drift(model, baseline) %}
WITH tonight AS (FROM {{ model }})
SELECT * FROM subout.drift('{{ baseline }}', 'tonight') WHERE has_drifted
{% endtest %}
