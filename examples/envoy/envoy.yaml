# Envoy on port 10000 before an application on port 3000, asking the Stint of stint.yaml.
# Put the value of STINT_ENVOY_TOKEN in place of TOKEN.
static_resources:
  listeners:
    - address:
        socket_address: { address: 127.0.0.1, port_value: 10000 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                use_remote_address: true
                normalize_path: true
                merge_slashes: true
                route_config:
                  # Only Stint may tell the application who is calling.
                  internal_only_headers: [stint-tenant, stint-key, stint-plan, stint-user, stint-call]
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        - match: { prefix: /reports }
                          route:
                            cluster: app
                            rate_limits:
                              - actions:
                                  - generic_key: { descriptor_key: route, descriptor_value: report }
                                  # Without skip_if_absent, a call with no key is never asked about.
                                  - request_headers: { header_name: x-api-key, descriptor_key: key, skip_if_absent: true }
                                  - remote_address: {}
                        - match: { prefix: / }
                          route:
                            cluster: app
                            rate_limits:
                              - actions:
                                  - generic_key: { descriptor_key: route, descriptor_value: api }
                                  - request_headers: { header_name: x-api-key, descriptor_key: key, skip_if_absent: true }
                                  - remote_address: {}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: api
                      timeout: 0.25s
                      failure_mode_deny: true
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: { cluster_name: stint }
                          initial_metadata:
                            - { key: authorization, value: Bearer TOKEN }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 3000 } } }
    - name: stint
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      load_assignment:
        cluster_name: stint
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8082 } } }
