# Needs a Secret and a ConfigMap, both named gatepost, a Redis and a PostgreSQL; see docs/guides/production.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  # Set newName to where you pushed the image.
  - {name: gatepost, newName: gatepost, newTag: devel}
