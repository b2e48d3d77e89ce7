apiVersion: apps/v1
kind: Deployment
metadata: {name: rulestream-profile}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: profile}
  template:
    metadata:
      labels: {app.kubernetes.io/component: profile}
    spec:
      containers:
        - name: rulestream
          args: [profile, watch, settings.yaml]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          env:
            - {name: MART_URL, valueFrom: {secretKeyRef: {name: rulestream, key: MART_URL}}}
