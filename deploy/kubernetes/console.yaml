apiVersion: apps/v1
kind: Deployment
metadata: {name: rulestream-console}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/component: console}
    spec:
      containers:
        - name: rulestream
          args: [console, settings.yaml, --host, 0.0.0.0, --port, "8080"]
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          env:
            - {name: MART_URL, valueFrom: {secretKeyRef: {name: rulestream, key: MART_URL}}}
            - {name: SHOP_URL, valueFrom: {secretKeyRef: {name: rulestream, key: SHOP_URL}}}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 20, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: rulestream-console}
spec:
  selector: {app.kubernetes.io/component: console}
  ports:
    - {name: http, port: 80, targetPort: http}
