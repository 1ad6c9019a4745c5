# One model cache for all pods, so that a new node downloads nothing.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [claim.yaml]
replacements:
  - source: { kind: PersistentVolumeClaim, fieldPath: metadata.name }
    targets:
      - select: { kind: RayCluster }
        options: { create: true }
        fieldPaths:
          - spec.headGroupSpec.template.spec.volumes.0.persistentVolumeClaim.claimName
          - spec.workerGroupSpecs.*.template.spec.volumes.0.persistentVolumeClaim.claimName
