# kubectl apply --kustomize deploy/kubernetes. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - run.yaml
  - scaling.yaml  # needs KEDA
  - alert.yaml
  - mart.yaml
  - profile.yaml
  - check.yaml
  - console.yaml

images:
  - {name: rulestream, newName: example.com/rulestream, newTag: 0.1.0}

labels:
  - {pairs: {app.kubernetes.io/name: rulestream}, includeSelectors: true}

patches:
  - {path: pod.yaml, target: {kind: Deployment}}
  - {path: probes.yaml, target: {kind: Deployment, name: "rulestream-(run|alert|mart|profile|check)"}}

configMapGenerator:
  # Its name holds a hash, so changed settings replace the pods.
  - {name: rulestream-settings, files: [settings/settings.yaml]}
  # These keep their names, so running pods take up a change.
  - {name: rulestream-rules, files: [rules/orders.yaml], options: {disableNameSuffixHash: true}}
  - {name: rulestream-checks, files: [checks/orders.yaml], options: {disableNameSuffixHash: true}}
