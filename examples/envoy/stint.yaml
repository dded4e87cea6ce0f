# Stint as the rate limit service of the Envoy in envoy.yaml.
envoy: 127.0.0.1:8082

tokens:
  envoy: { role: decide_only, secret: "${STINT_ENVOY_TOKEN}" }

limits:
  flood: { rate: 50/s, burst: 100, each: ip }

# Envoy does the forwarding. Here a route only names a cost.
routes:
  - { name: report, cost: 50 }
  - { name: api }

tenants:
  acme:
    limits:
      monthly: { quota: 100000, per: month }
    keys:
      main: { secret: "${ACME_KEY}" }
