apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatepost
  labels: {app.kubernetes.io/name: gatepost}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: gatepost}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gatepost}
    spec:
      # The Service would otherwise add variables that start with GATEPOST_.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gatepost}
      containers:
        - name: gatepost
          image: gatepost
          ports:
            - {name: http, containerPort: 8080}
          # The pods share no disk, so the Secret's GATEPOST_DATABASE_URL must name a PostgreSQL.
          # A SQLite file, which gatepost init names, cannot be made here, and the pod does not start.
          envFrom:
            - secretRef: {name: gatepost}
          volumeMounts:
            - {name: config, mountPath: /etc/gatepost, readOnly: true}
            - {name: keys, mountPath: /run/keys, readOnly: true}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          # It does not depend on Redis or the database, whose outage a restart would not cure.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Keeps serving until the Service has stopped sending callers here.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: gatepost}
        # SIGHUP revokes API keys that are in a file. Put them in this Secret, as api-keys, and in
        # the other replace GATEPOST_API_KEYS by GATEPOST_API_KEYS_FILE=/run/keys/api-keys.
        - name: keys
          secret: {secretName: gatepost-keys, optional: true}
