# promtool test rules edgediag.rules.test.yml
rule_files:
  - edgediag.rules.yml

tests:
  - name: a warning becomes an alarm, and a name stays text
    interval: 1m
    input_series:
      - series: edgediag_standing{site="mill", point="{{ 1 }}", severity="warning", cause="level"}
        values: _ 1 1 stale
      - series: edgediag_standing{site="mill", point="{{ 1 }}", severity="alarm", cause="ball"}
        values: _ _ _ 1 1 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: EdgediagWarning
        exp_alerts:
          - exp_labels: {site: mill, point: "{{ 1 }}", severity: warning, cause: level}
            exp_annotations: {summary: "Warning on {{ 1 }} at mill: level"}
      - {eval_time: 1m, alertname: EdgediagAlarm}
      - eval_time: 3m
        alertname: EdgediagAlarm
        exp_alerts:
          - exp_labels: {site: mill, point: "{{ 1 }}", severity: critical, cause: ball}
            exp_annotations: {summary: "Alarm on {{ 1 }} at mill: ball"}
      - {eval_time: 3m, alertname: EdgediagWarning}
      - {eval_time: 5m, alertname: EdgediagAlarm}

  - name: a loose cable counts, and a replug or a stop does not
    interval: 1m
    input_series:
      - series: edgediag_state{site="mill", point="loose", state="offline"}
        values: 1 0 1 0 1 0 1
      - series: edgediag_state{site="mill", point="loose", state="sensor_fault"}
        values: 0 1 0 1 0 1 0
      - series: edgediag_state{site="mill", point="replugged", state="offline"}
        values: 0 0 0 0 1 1 1
      - series: edgediag_state{site="mill", point="idle", state="stopped"}
        values: 1+0x6
    alert_rule_test:
      - eval_time: 6m
        alertname: EdgediagSensorDown
        exp_alerts:
          - exp_labels: {site: mill, point: loose, severity: warning}
            exp_annotations: {summary: The sensor of loose at mill is faulty or offline}

  - name: a lasting loss counts, and a single or a slight one does not
    interval: 1m
    input_series:
      - series: edgediag_samples_total{site="mill", point="lasting"}
        values: 0+1000x20
      - series: edgediag_lost_samples_total{site="mill", point="lasting"}
        values: 0+20x20
      - series: edgediag_samples_total{site="mill", point="single"}
        values: 0+1000x20
      - series: edgediag_lost_samples_total{site="mill", point="single"}
        values: 0+0x11 900+0x8
      - series: edgediag_samples_total{site="mill", point="slight"}
        values: 0+1000x20
      - series: edgediag_lost_samples_total{site="mill", point="slight"}
        values: 0+5x20
    alert_rule_test:
      - eval_time: 20m
        alertname: EdgediagLosingSamples
        exp_alerts:
          - exp_labels: {site: mill, point: lasting, severity: warning}
            exp_annotations: {summary: lasting at mill loses over 1% of its samples}

  - name: the service itself
    interval: 1m
    input_series:
      - series: up{job="edgediag", instance="dead:9878"}
        values: 0+0x6
      - series: up{job="edgediag", instance="rebooting:9878"}
        values: 1+0x4 0 0
      - series: up{job="another", instance="printer:80"}
        values: 0+0x6
      - series: edgediag_stalled{site="mill"}
        values: 1+0x6
      - series: edgediag_stalled{site="quarry"}
        values: 0+0x6
      - series: edgediag_trouble{site="mill", subject="disk"}
        values: 1+0x6
      - series: edgediag_trouble{site="mill", subject="mqtt"}
        values: _ _ _ _ _ 1 1
    alert_rule_test:
      - eval_time: 6m
        alertname: EdgediagDown
        exp_alerts:
          - exp_labels: {job: edgediag, instance: "dead:9878", severity: critical}
            exp_annotations: {summary: "The service on dead:9878 does not answer"}
      - eval_time: 6m
        alertname: EdgediagStalled
        exp_alerts:
          - exp_labels: {site: mill, severity: critical}
            exp_annotations: {summary: The monitoring at mill has stopped moving}
      - eval_time: 6m
        alertname: EdgediagTrouble
        exp_alerts:
          - exp_labels: {site: mill, subject: disk, severity: warning}
            exp_annotations: {summary: "The service at mill has trouble: disk"}
