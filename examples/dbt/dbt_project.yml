# Run `dbt build` in this folder. It needs dbt-duckdb and minerule-sql in one environment.
name: shop
profile: shop

flags:
  send_anonymous_usage_stats: false

models:
  shop:
    rules:
      +meta:
        min_support: 0.2
        min_confidence: 0.7
