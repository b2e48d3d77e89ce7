apiVersion: apps/v1
kind: Deployment
metadata: {name: rulestream-check}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: check}
  template:
    metadata:
      labels: {app.kubernetes.io/component: check}
    spec:
      containers:
        - name: rulestream
          args: [check, schedule, settings.yaml]
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          env:
            - {name: MART_URL, valueFrom: {secretKeyRef: {name: rulestream, key: MART_URL}}}
            - {name: SHOP_URL, valueFrom: {secretKeyRef: {name: rulestream, key: SHOP_URL}}}
