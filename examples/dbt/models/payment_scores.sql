SELECT * FROM subout.score(
    '{{ ref("payment_model") }}', '{{ source("bank", "payments") }}', 'payment_id'
)
