# What `./dev demo` serves. The upstream is a fixed reply, so nothing else has to run:
# put `url: http://127.0.0.1:3000` in place of `reply` to stand in front of your own API.
listen: 127.0.0.1:8080
control: 127.0.0.1:8081
data_dir: ./stint-data
admin_token: demo-admin-token

limits:
  flood: { rate: 50/s, burst: 100, each: ip }

upstreams:
  weather:
    reply:
      status: 200
      headers: { Content-Type: application/json }
      body: "{\"city\":\"Lisbon\",\"celsius\":19}\n"

routes:
  - { name: report, match: POST /reports, upstream: weather, cost: 50 }
  - { name: weather, match: /*, upstream: weather }

plans:
  free:
    limits:
      monthly: { quota: 5, per: month }
  pro:
    limits:
      burst: { rate: 60/min, burst: 10 }
      monthly: { quota: 1000, per: month }

tenants:
  hobbyist:
    plan: free
    keys:
      main: { secret: demo-free-key }
  acme:
    plan: pro
    keys:
      main: { secret: demo-pro-key }
