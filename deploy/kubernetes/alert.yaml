apiVersion: apps/v1
kind: Deployment
metadata: {name: rulestream-alert}
spec:
  # One at a time: each of several would judge digests and thresholds by its own share of the records.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: alert}
  template:
    metadata:
      labels: {app.kubernetes.io/component: alert}
    spec:
      containers:
        - name: rulestream
          args: [alert, settings.yaml]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 512Mi}
          env:
            - {name: SMTP_PASSWORD, valueFrom: {secretKeyRef: {name: rulestream, key: SMTP_PASSWORD}}}
