name: bank
version: "1.0.0"
profile: bank

flags:
  send_anonymous_usage_stats: false

models:
  bank:
    # A table can be read without the plugin. A view would mine again on every read.
    +materialized: table
