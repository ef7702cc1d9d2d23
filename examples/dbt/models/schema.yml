version: 2

sources:
  - name: bank
    description: The tables that examples/bank.sql generates.
    schema: main
    tables:
      - name: customers
      - name: payments

models:
  - name: customer_outliers
    description: Customers, ranked by how unusual their spending is for their profession.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
  - name: payment_scores
    description: Payments, scored against the stored model.
    columns:
      - name: outlier_score
        data_tests: [not_null]
  - name: latest_payments
    description: The last day's payments, which must be like those before.
    data_tests:
      - no_drift:
          arguments:
            baseline: ref('payment_model')
