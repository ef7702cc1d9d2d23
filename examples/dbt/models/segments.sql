SELECT * FROM subout.clusters('{{ source("bank", "customers") }}', 'customer_id')
