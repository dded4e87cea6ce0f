paths:
  /v1/upstreams:
    get:
      operationId: listUpstreams
      summary: Each upstream, and the state of its circuit breaker
      description: Not for tokens that are confined to a project.
      x-permission: read
      responses:
        200:
          description: In the order of the config file.
          content:
            application/json:
              schema:
                type: object
                required: [upstreams]
                properties:
                  upstreams:
                    type: array
                    items:
                      type: object
                      required: [name, priced, llm, breaker]
                      properties:
                        name: { type: string }
                        priced: { type: boolean }
                        llm: { type: boolean }
                        breaker:
                          type: object
                          nullable: true
                          required: [state, calls, failed, slow, times_opened, retry_at]
                          properties:
                            state: { enum: [closed, open, half_open] }
                            calls: { type: integer }
                            failed: { type: integer }
                            slow: { type: integer }
                            times_opened: { type: integer }
                            retry_at: { type: string, nullable: true }
