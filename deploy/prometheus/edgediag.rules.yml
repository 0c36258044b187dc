groups:
  - name: edgediag
    rules:
      # The service has already waited for several readings, so these two need no `for`.
      # They go on through a stop or a sensor fault, as the warning or alarm itself does.
      - alert: EdgediagAlarm
        expr: edgediag_standing{severity="alarm"}
        labels:
          severity: critical
        annotations:
          summary: "Alarm on {{ $labels.point }} at {{ $labels.site }}: {{ $labels.cause }}"

      - alert: EdgediagWarning
        expr: edgediag_standing{severity="warning"}
        labels:
          severity: warning
        annotations:
          summary: "Warning on {{ $labels.point }} at {{ $labels.site }}: {{ $labels.cause }}"

      # Summed, so that a loose cable that swings between the two states still counts.
      - alert: EdgediagSensorDown
        expr: sum without (state) (edgediag_state{state=~"sensor_fault|offline"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The sensor of {{ $labels.point }} at {{ $labels.site }} is faulty or offline"

      # `for` is longer than the range, so that a single loss wakes nobody.
      - alert: EdgediagLosingSamples
        expr: >-
          rate(edgediag_lost_samples_total[10m])
          / (rate(edgediag_samples_total[10m]) + rate(edgediag_lost_samples_total[10m])) > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.point }} at {{ $labels.site }} loses over 1% of its samples"

      - alert: EdgediagDown
        expr: up{job="edgediag"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The service on {{ $labels.instance }} does not answer"

      - alert: EdgediagStalled
        expr: edgediag_stalled == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The monitoring at {{ $labels.site }} has stopped moving"

      - alert: EdgediagTrouble
        expr: edgediag_trouble
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The service at {{ $labels.site }} has trouble: {{ $labels.subject }}"
