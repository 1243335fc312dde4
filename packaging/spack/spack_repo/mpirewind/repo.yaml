repo:
  namespace: mpirewind
  api: v2.0
