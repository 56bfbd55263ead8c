groups:
  - name: remuda
    rules:
      - alert: RemudaHasNoLeader
        expr: max by (job, component) (remuda_leader) == 0 or max by (job) (up{job=~"RELEASE-.+"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.component $labels.job }} has no leader, so its work stands still. Running pods are not affected."
      - alert: RemudaCacheOutOfSync
        expr: min by (job, component) (remuda_cache_synced) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.component $labels.job }} is paused because its cache is out of sync. Check NATS and the watcher."
      - alert: RemudaMirrorLags
        expr: max by (job, component) (remuda_mirror_lag_seconds) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.component $labels.job }} sees the cluster more than 5 seconds late."
      - alert: RemudaReconcileErrors
        expr: sum by (job, component, kind) (rate(remuda_reconcile_errors_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.component $labels.job }} keeps failing on {{ $labels.kind }} objects. Their status says why."
      - alert: RemudaWorkQueueBacklog
        expr: max by (job, component, kind) (remuda_queue_depth) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 100 {{ $labels.kind }} objects wait for {{ or $labels.component $labels.job }}."
      - alert: RemudaMalformedMessages
        expr: sum by (job, component) (increase(remuda_malformed_messages_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.component $labels.job }} dropped malformed NATS messages. Something else publishes on Remuda's subjects."
