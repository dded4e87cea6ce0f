# For Traefik's file provider. Stint decides, and Traefik carries the call to the application on
# port 3000. Run it with a token that may decide in the environment, as STINT_TOKEN:
#   traefik --entrypoints.web.address=127.0.0.1:8000 --providers.file.filename=stint.yaml
http:
  routers:
    app:
      rule: PathPrefix(`/`)
      middlewares: [stint-before, stint, stint-after]
      service: app

  middlewares:
    # An empty value drops the caller's header. Some servers read an underscore as a hyphen.
    stint-before:
      headers:
        customRequestHeaders:
          Stint-Token: '{{ env "STINT_TOKEN" }}'
          Stint-Tenant: ''
          Stint-Key: ''
          Stint-Plan: ''
          Stint-Call: ''
          Stint_Tenant: ''
          Stint_Key: ''
          Stint_Plan: ''
          Stint_User: ''
          Stint_Call: ''
          # Some frameworks would serve the path in one of these.
          X-Original-URL: ''
          X-Rewrite-URL: ''
    stint:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/auth
        trustForwardHeader: false
        authResponseHeaders: [Stint-Tenant, Stint-Key, Stint-Plan, Stint-User, Stint-Call]
    stint-after:
      headers:
        customRequestHeaders:
          Stint-Token: ''
          # Remove these two if the application checks the caller's key as well.
          Authorization: ''
          X-API-Key: ''

  services:
    app:
      loadBalancer:
        servers: [{ url: 'http://127.0.0.1:3000' }]
