# Alert rules for Prometheus: list this file in its `rule_files`.
# The first rule expects the scrape job to be named a2a-bridge.
groups:
  - name: a2a-bridge
    rules:
      - alert: A2ABridgeDown
        expr: up{job="a2a-bridge"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bridge at {{ $labels.instance }} does not answer.

      - alert: A2ABridgeStoreDown
        expr: a2a_bridge_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bridge at {{ $labels.instance }} cannot read its store. Its log says why.

      - alert: A2ABridgeAgentDown
        expr: max by (route) (a2a_bridge_route_health{health="down"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of the agent of {{ $labels.route }} can be reached.

      - alert: A2ABridgeCallsFailing
        expr: >-
          sum by (route) (rate(a2a_bridge_faults_total[5m]))
          / sum by (route) (rate(a2a_bridge_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the calls to {{ $labels.route }} fail.
            `a2a-bridge report` gives the causes.

      - alert: A2ABridgeCallersRefusedForVersion
        expr: sum by (route) (rate(a2a_bridge_calls_total{outcome="version_not_supported"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.route }} refuses callers for their version. `a2a-bridge report` names them.

      - alert: A2ABridgeWebhooksWaiting
        expr: max by (route) (a2a_bridge_outbox_oldest_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: >-
            A notification of {{ $labels.route }} has waited for {{ $value | humanizeDuration }}.
            After 24 hours it is given up.

      - alert: A2ABridgeWebhooksLost
        expr: >-
          sum by (route, outcome) (
            rate(a2a_bridge_webhook_deliveries_total{outcome=~"expired|rejected|forbidden|full"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Notifications of {{ $labels.route }} end as {{ $labels.outcome }}.

      - alert: A2ABridgeReloadFailed
        expr: rate(a2a_bridge_reloads_total{outcome="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            The bridge at {{ $labels.instance }} has refused a new config, and runs with the old one.

      - alert: A2ABridgeBusy
        expr: >-
          (rate(process_cpu_seconds_total[5m]) and on (job, instance) a2a_bridge_store_up) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The bridge at {{ $labels.instance }} has nearly used up its one core. Add a replica.
