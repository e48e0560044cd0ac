apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gatepost
  labels: {app.kubernetes.io/name: gatepost}
spec:
  maxUnavailable: 1
  # While Redis is down no replica is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gatepost}
