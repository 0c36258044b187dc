# An example for a fleet. Each board needs [prometheus] with a `bind` that this server can reach.
rule_files:
  - edgediag.rules.yml

scrape_configs:
  - job_name: edgediag # The rule EdgediagDown looks for this name.
    scrape_interval: 30s
    static_configs:
      - targets:
          - pump-house.example:9878
          - cooling-tower.example:9878
