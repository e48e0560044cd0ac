apiVersion: v1
kind: Service
metadata:
  name: gatepost
  labels: {app.kubernetes.io/name: gatepost}
spec:
  selector: {app.kubernetes.io/name: gatepost}
  ports:
    - {name: http, port: 8080, targetPort: http}
  # Only older MCP clients need this, to answer a server's questions at /mcp.
  sessionAffinity: ClientIP
