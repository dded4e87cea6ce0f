paths:
  /v1/check:
    post:
      operationId: check
      summary: Admit and charge a call, or each of a batch in order
      x-permission: decide
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: '#/components/schemas/Question'
                - { type: array, maxItems: 1000, items: { $ref: '#/components/schemas/Question' } }
      responses: &verdicts
        200:
          description: The verdict, also if it is a refusal. A single one has the limit headers.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: '#/components/schemas/Verdict'
                  - { type: array, items: { $ref: '#/components/schemas/Verdict' } }
  /v1/holds:
    post:
      operationId: hold
      summary: Admit a call and hold what it may use
      x-permission: decide
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: '#/components/schemas/HoldQuestion'
                - type: array
                  maxItems: 1000
                  items: { $ref: '#/components/schemas/HoldQuestion' }
      responses: *verdicts
  /v1/holds/{hold}/settle:
    post:
      operationId: settleHold
      summary: Charge what was used. What is left out was used as it was held
      x-permission: decide
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                <<: &used
                  cost: { type: integer, minimum: 0, description: In credits. }
                  model: { type: string, description: Has the tokens in usage priced. }
                  usage:
                    type: object
                    description: Amounts by unit.
                    additionalProperties: { $ref: '#/components/schemas/Amount' }
                status: &status
                  type: integer
                  description: What the caller was answered. With 429 or 5xx it is not billed.
      responses: &closing
        200:
          description: The hold has ended, now or before.
          content:
            application/json:
              schema:
                type: object
                required: [hold, repeated, late]
                properties:
                  hold: { type: string }
                  repeated: { type: boolean, description: 'It had ended, so nothing was done.' }
                  late: { type: boolean, description: It had expired. }
  /v1/holds/{hold}:
    delete:
      operationId: releaseHold
      summary: Give back what a hold holds, and charge nothing
      x-permission: decide
      responses: *closing
  /v1/events:
    post:
      operationId: recordEvents
      summary: Record usage that has already happened
      description: With ce- headers, the body is the data of one CloudEvent.
      x-permission: decide
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
                - $ref: '#/components/schemas/UsageEvent'
                - type: array
                  maxItems: 1000
                  items: { $ref: '#/components/schemas/UsageEvent' }
          application/cloudevents+json:
            schema: { $ref: '#/components/schemas/CloudEvent' }
          application/cloudevents-batch+json:
            schema: { type: array, maxItems: 1000, items: { $ref: '#/components/schemas/CloudEvent' } }
      responses:
        200:
          description: All of them are on the disk.
          content:
            application/json:
              schema:
                type: object
                required: [accepted, duplicates]
                properties: { accepted: { type: integer }, duplicates: { type: integer } }
  /v1/auth:
    get:
      operationId: forwardAuth
      summary: Admit and charge the request that another proxy describes
      description: Any method will do. Send the token as Stint-Token.
      x-permission: decide
      parameters:
        - { name: X-Forwarded-Method, in: header, required: true, schema: { type: string } }
        - { name: X-Forwarded-Uri, in: header, required: true, schema: { type: string } }
        - { name: X-Forwarded-Host, in: header, schema: { type: string } }
        - { name: X-Forwarded-For, in: header, schema: { type: string } }
        - name: refuse
          in: query
          description: For nginx. Refuses with 403, and adds Stint-Status and Stint-Problem.
          schema: { type: integer, enum: [403] }
      responses:
        200:
          description: Allowed. Has the limit headers and every Stint- identity header.
components:
  schemas:
    Question:
      type: object
      additionalProperties: false
      properties: &question
        <<: *used
        key: &key { type: string, description: The caller's secret. }
        tenant: &tenant { type: string, description: In place of a key. }
        route: &route { type: string, description: The route's name. }
        ip: { type: string }
        user: { type: string }
        origin: { type: string, description: For a key that is kept to some web origins. }
        id: &id { type: string, maxLength: 255, description: A repeat of it is not charged. }
        dry_run: { type: boolean }
        wait: { type: string, description: The longest that the decision may wait. }
    HoldQuestion:
      type: object
      additionalProperties: false
      properties:
        <<: *question
        ttl: { type: string, default: 1min }
    UsageEvent:
      type: object
      additionalProperties: false
      properties:
        <<: *used
        key: *key
        tenant: *tenant
        route: *route
        ip: { type: string }
        user: { type: string }
        id: *id
        status: *status
        time: { type: string, format: date-time }
        latency: { type: string, description: "How long the call took, such as 120ms." }
        call: { type: string, description: The call that this adds to. }
    CloudEvent:
      type: object
      required: [specversion, id, source, type]
      properties:
        specversion: { type: string, enum: ['1.0'] }
        id: { type: string }
        source: { type: string }
        type: { type: string }
        subject: { type: string, description: The tenant. }
        time: { type: string, format: date-time }
        data: { $ref: '#/components/schemas/UsageEvent' }
    Verdict:
      type: object
      description: A refusal also has the members of the proxy's.
      required: [allowed, code, retry_after, limits]
      properties:
        allowed: { type: boolean }
        code: { type: string }
        retry_after: { type: integer }
        limits: { type: array, items: { $ref: '#/components/schemas/Reading' } }
        tenant: { type: string }
        call: { type: string, description: Its id in the ledger. }
        hold: { type: string }
        expires: { type: string, format: date-time }
        repeated: { type: boolean }
        status: { type: integer, description: What the proxy would have answered. }
        title: { type: string }
        detail: { type: string }
        limit: { type: string }
        scope: { type: string }
        remaining: { $ref: '#/components/schemas/Amount' }
        reset: { type: string, format: date-time }
