apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cluster.yaml, network-policy.yaml]
components: []  # Add gpu, shared-models or both, in that order.
images:
  - name: imglean
    newName: registry.example.com/imglean  # Where you pushed the image.
    newTag: 0.2.0
  - name: imglean-torch
    newName: registry.example.com/imglean
    newTag: 0.2.0-torch
