SELECT * FROM subout.outliers('{{ ref("spending") }}', 'customer_id')
