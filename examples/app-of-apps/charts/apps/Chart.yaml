apiVersion: v2
name: apps
version: 0.1.0
