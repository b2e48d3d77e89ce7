# KEDA asks Kafka for the group's lag, and starts no more pods than the topic has partitions.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: rulestream-run}
spec:
  scaleTargetRef: {name: rulestream-run}
  minReplicaCount: 2
  maxReplicaCount: 12
  triggers:
    # One for each pipeline.
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: shop.run.orders
        topic: orders.raw
        lagThreshold: "50000"
        offsetResetPolicy: earliest
        # More pods do nothing for a pipeline that is paused or waiting.
        excludePersistentLag: "true"
