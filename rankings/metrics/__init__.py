"""What Prometheus scrapes: counters from this node's web processes, and gauges from SQL and Redis."""
