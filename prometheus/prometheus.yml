# Scrapes one reelrank web host. List every web host as a target, since each counts its own requests.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alert-rules.yml

scrape_configs:
  - job_name: reelrank
    # If the site has keys, give Prometheus an admin key:
    # authorization:
    #   credentials_file: /etc/prometheus/reelrank.key
    static_configs:
      - targets: ["127.0.0.1:8000"]
