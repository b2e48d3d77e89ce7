# For docker-compose.yml. The alert rules and the dashboard need no particular job name.
global:
  scrape_interval: 10s
  evaluation_interval: 10s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rulestream
    # By name, so that `docker compose up --scale run=2` is scraped in full.
    dns_sd_configs:
      - {names: [run, alert, mart, profile, check], type: A, port: 9464}
