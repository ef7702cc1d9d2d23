SELECT * FROM subout.fit('{{ source("bank", "payments") }}', 'payment_id', exclude := 'customer_id')
