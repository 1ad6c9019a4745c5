# Ray runs any code that it is sent, so only its own pods and the operator may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: imglean
spec:
  podSelector:
    matchLabels: { ray.io/cluster: imglean }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { ray.io/cluster: imglean }
        - namespaceSelector: {}
          podSelector:
            matchLabels: { app.kubernetes.io/component: kuberay-operator }
