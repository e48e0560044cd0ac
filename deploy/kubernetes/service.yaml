apiVersion: v1
kind: Service
metadata:
  name: gatepost
  labels: {app.kubernetes.io/name: gatepost}
spec:
  selector: {app.kubernetes.io/name: gatepost}
  ports:
    - {name: http, port: 8080, targetPort: http}
  # A session of /mcp lives in one replica. No other route needs this.
  sessionAffinity: ClientIP
