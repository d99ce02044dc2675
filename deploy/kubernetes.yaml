# The bridge as a sidecar: the Service reaches it, and it reaches the agent on loopback.
# Set both images to your own builds.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-bridge
data:
  config.yaml: |
    admin:
      listen: 127.0.0.1:9090  # for `kubectl port-forward`; Prometheus needs 0.0.0.0
    push:
      relay_url: http://127.0.0.1:8080  # the agent is in the same pod
    routes:
      - name: agent
        path: /
        upstream: http://127.0.0.1:9999
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 1  # more need `store` and `secret` in the config, and an agent that shares its tasks
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      terminationGracePeriodSeconds: 45  # above the bridge's preStop plus timeouts.drain
      securityContext:
        fsGroup: 10001  # or the bridge's user cannot write to a persistent volume
      containers:
        - name: agent
          image: your-agent:1
          lifecycle:
            preStop:
              # It stays up while the bridge drains. The built-in `sleep` action needs Kubernetes 1.30.
              exec: {command: [sleep, "30"]}
        - name: bridge
          image: a2a-bridge:0.1.0
          ports:
            - {name: a2a, containerPort: 8080}
          readinessProbe:
            # With the route's name, the pod is ready only while its agent answers.
            httpGet: {path: "/readyz?route=agent", port: a2a}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: a2a}
            initialDelaySeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              # SIGTERM closes the port, so let the Service drop the pod first.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole folder: a file mounted with subPath never changes, so it never reloads.
            - {name: config, mountPath: /etc/a2a-bridge, readOnly: true}
            - {name: state, mountPath: /var/lib/a2a-bridge}
      volumes:
        - name: config
          configMap: {name: agent-bridge}
        - name: state
          emptyDir: {}  # the task index, the webhooks and the evidence end with the pod
---
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  selector: {app: agent}
  ports:
    - {name: http, port: 80, targetPort: a2a}
