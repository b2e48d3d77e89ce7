apiVersion: apps/v1
kind: Deployment
metadata: {name: rulestream-run}
spec:
  # No `replicas`: scaling.yaml sets it. A pod uses about one core.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/component: run}
  template:
    metadata:
      labels: {app.kubernetes.io/component: run}
    spec:
      containers:
        - name: rulestream
          args: [run, settings.yaml]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: rulestream-run}
spec:
  maxUnavailable: 1
  # Every pod is unready while Kafka is down, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: run}
