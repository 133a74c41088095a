# Alert rules for the metrics in docs/reference/dashboard.md. They expect the job to be named `reelrank`.
groups:
  - name: reelrank
    rules:
      - alert: ReelrankUnreachable
        expr: up{job="reelrank"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. Check that it runs, and that the key is accepted."

      - alert: ReelrankPartDown
        expr: reelrank_part_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the {{ $labels.part }}. `reelrank status` gives the cause."

      - alert: ReelrankStreamStopped
        expr: max by (job) (reelrank_stream_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "New votes are kept but not counted. Start `reelrank stream`, or `reelrank up`."

      - alert: ReelrankDiskFull
        expr: reelrank_problem{kind="disk_full"}
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full. Free some space, or run `reelrank tidy`."

      - alert: ReelrankDiskLow
        expr: reelrank_problem{kind="disk_low"}
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full. Free some space, or run `reelrank tidy`."

      - alert: ReelrankNeedsAttention
        expr: max by (job, kind) (reelrank_problem{severity!="notice", kind!~".*_down|disk_.*|stream_stopped"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The site has the problem {{ $labels.kind }}. The dashboard and `reelrank status` give the remedy."

      - alert: ReelrankNoRecentBatch
        expr: time() - max by (job) (reelrank_generation_built_timestamp_seconds) > 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: "No batch has been published for two days. See `reelrank runs list`."

      - alert: ReelrankServerErrors
        expr: |
          sum by (job) (rate(reelrank_http_requests_total{status=~"5.."}[5m]))
            / sum by (job) (rate(reelrank_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail. See the web app's output."

      - alert: ReelrankSlowRequests
        expr: |
          histogram_quantile(0.95, sum by (job, le) (
            rate(reelrank_http_request_duration_seconds_bucket{route!~"/dashboard.*|/metrics"}[5m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One request in twenty takes over a second."
