apiVersion: apps/v1
kind: Deployment
metadata: {name: rulestream-mart}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: mart}
  template:
    metadata:
      labels: {app.kubernetes.io/component: mart}
    spec:
      containers:
        - name: rulestream
          args: [mart, load, settings.yaml]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          env:
            - {name: MART_URL, valueFrom: {secretKeyRef: {name: rulestream, key: MART_URL}}}
