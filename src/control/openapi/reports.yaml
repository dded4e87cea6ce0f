paths:
  /v1/adjustments:
    post:
      operationId: adjust
      summary: Book a credit, a top-up or a reset
      x-permission: write
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tenant, reason]
              properties:
                tenant: { type: string }
                unit: { type: string }
                amount: { $ref: '#/components/schemas/Amount' }
                reason: { type: string }
                affects: { type: string, enum: [both, quota, bill] }
                limit: { type: string, description: One quota by name. }
                reset: { type: boolean, description: In place of an amount. }
                id: { type: string, maxLength: 255, description: A repeat of it is not booked. }
      responses:
        200:
          description: It had been booked before, under this `id`.
          content:
            application/json:
              schema:
                type: object
                required: [repeated]
                properties:
                  repeated: { type: boolean }
        201:
          description: The entry is on the disk. `limits` are the quotas that it moved.
          content:
            application/json:
              schema:
                type: object
                required: [id, time, limits]
                properties:
                  id: { type: string }
                  time: { type: string, format: date-time }
                  limits: { type: array, items: { type: object } }
  /v1/explain:
    post:
      operationId: explain
      summary: Which limits a call would meet, and which binds. Charges nothing
      x-permission: read
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                method: { type: string }
                path: { type: string }
                host: { type: string }
                key: { type: string, description: A key's secret. }
                tenant: { type: string }
                key_name: { type: string }
                ip: { type: string }
                user: { type: string }
                origin: { type: string }
      responses:
        200:
          description: What would happen.
          content:
            application/json:
              schema:
                type: object
                required: [verdict, code, limits]
                properties:
                  verdict: { type: string, enum: [allowed, waits, refused] }
                  code: { type: string }
                  detail: { type: string }
                  retry_after: { type: integer }
                  route: { type: string, nullable: true }
                  upstream: { type: string, nullable: true }
                  tenant: { type: string, nullable: true }
                  key: { type: string, nullable: true }
                  plan: { type: string, nullable: true }
                  limits: { type: array, items: { type: object, required: [needs, fits, binds] } }
  /v1/events:
    get:
      operationId: listEvents
      summary: Calls and adjustments, oldest first
      x-permission: read
      parameters:
        - { name: project, in: query, schema: { type: string } }
        - { name: tenant, in: query, schema: { type: string } }
        - { name: key, in: query, schema: { type: string } }
        - { name: user, in: query, schema: { type: string } }
        - { name: plan, in: query, schema: { type: string } }
        - { name: route, in: query, schema: { type: string } }
        - { name: upstream, in: query, schema: { type: string } }
        - { name: model, in: query, schema: { type: string } }
        - { name: from, in: query, schema: { type: string } }
        - { name: to, in: query, schema: { type: string } }
        - { name: timezone, in: query, schema: { type: string } }
        - { name: descendants, in: query, schema: { type: string } }
        - { name: format, in: query, schema: { type: string } }
        - { name: kind, in: query, schema: { type: string, enum: [any, adjustment] } }
        - name: node
          in: query
          description: In a cluster a page has the events of the node that answers, names it as `node`, and is `partial` unless that node was asked for here. Any other node answers 409.
          schema: { type: string }
        - { name: after, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: string } }
      responses:
        200:
          description: One page. `next`, or the header Stint-Next, is the `after` of the following one.
          content:
            text/csv: { schema: { type: string } }
            application/json:
              schema:
                type: object
                required: [events, next]
                properties:
                  events: { type: array, items: { type: object, required: [id, kind, time] } }
                  next: { type: integer, nullable: true }
