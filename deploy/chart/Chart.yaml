apiVersion: v2
name: rightsizer
description: Turns live VerticalPodAutoscaler recommendations into proven pull requests
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [gitops, vpa, kustomize, helm]
