components:
  parameters:
    IfMatch: { name: If-Match, in: header, schema: { type: string } }
    IfNoneMatch: { name: If-None-Match, in: header, schema: { type: string } }
    PageSize: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
    PageAfter: { name: after, in: query, description: The last page's `next`., schema: { type: string } }
  requestBodies:
    Project:
      content: &project { application/json: { schema: { $ref: '#/components/schemas/Project' } } }
    Plan:
      content: &plan { application/json: { schema: { $ref: '#/components/schemas/Plan' } } }
    Tenant:
      content: &tenant { application/json: { schema: { $ref: '#/components/schemas/Tenant' } } }
    Key:
      content: &key { application/json: { schema: { $ref: '#/components/schemas/Key' } } }
    Token:
      content: &token { application/json: { schema: { $ref: '#/components/schemas/Token' } } }
    Limit:
      content: &limit { application/json: { schema: { $ref: '#/components/schemas/Limit' } } }
    Patch:
      content: { application/merge-patch+json: { schema: { type: object } } }
    Sheet:
      content: { text/csv: { schema: { type: string } } }
    Rotation:
      content:
        application/json:
          schema:
            type: object
            properties:
              overlap: { type: string, description: How long the old secret stays good., default: 0s }
              secret: { type: string }
              sha256: { type: string }
  responses:
    Project:
      description: The project.
      headers: { ETag: { schema: { type: string } } }
      content: *project
    Plan:
      description: The plan.
      headers: { ETag: { schema: { type: string } } }
      content: *plan
    Tenant:
      description: The tenant.
      headers: { ETag: { schema: { type: string } } }
      content: *tenant
    Key:
      description: The key.
      headers: { ETag: { schema: { type: string } } }
      content: *key
    Token:
      description: The token.
      headers: { ETag: { schema: { type: string } } }
      content: *token
    Limit:
      description: The limit.
      headers: { ETag: { schema: { type: string } } }
      content: *limit
    Import:
      description: How many tenants and keys the file has, and how many of them are new.
      content:
        application/json:
          schema:
            type: object
            required: [tenants, new_tenants, keys, new_keys, dry_run]
            properties:
              tenants: { type: integer }
              new_tenants: { type: integer }
              keys: { type: integer }
              new_keys: { type: integer }
              dry_run: { type: boolean }
  schemas:
    NextPage: { type: string, nullable: true, description: Null on the last page. }
    Name: { oneOf: [{ type: string }, { type: number }] }
    Names: { oneOf: [{ $ref: '#/components/schemas/Name' }, { type: array, items: { $ref: '#/components/schemas/Name' } }] }
    Limit:
      type: object
      properties:
        name: { type: string, readOnly: true }
        rate: { type: string, example: 100/min }
        burst: { $ref: '#/components/schemas/Amount' }
        quota: { $ref: '#/components/schemas/Amount' }
        per: { type: string, example: month }
        over: { type: string, example: 1h }
        concurrent: { $ref: '#/components/schemas/Amount' }
        unit: { type: string }
        each: { $ref: '#/components/schemas/Names' }
        routes: { $ref: '#/components/schemas/Names' }
        on_exceed: { description: An action or a list of them. }
        ceiling: { $ref: '#/components/schemas/Amount' }
        alerts: { description: 'Percentages of a quota, by default [50, 80, 90, 100].' }
        grace: { type: string }
        models: { $ref: '#/components/schemas/Names' }
        hold_output: { $ref: '#/components/schemas/Amount' }
        unpriced: &unpriced { type: string, enum: [refuse, allow] }
        max_wait: { type: string }
        max_waiting: { $ref: '#/components/schemas/Amount' }
        limits_in_force: &in_force
          description: Only in the answer to a write.
          readOnly: true
          type: array
          items: { $ref: '#/components/schemas/Reading' }
    PolicyObject:
      type: object
      required: [declared]
      properties:
        name: { type: string }
        declared: { type: boolean, readOnly: true, description: It is in the config file and read-only. }
        shared: { type: boolean, readOnly: true, description: This token may see it but not change it. }
    Project:
      allOf: &object [{ $ref: '#/components/schemas/PolicyObject' }]
      properties:
        limits: &limits { type: object, additionalProperties: { $ref: '#/components/schemas/Limit' } }
        allow_models: { $ref: '#/components/schemas/Names' }
        deny_models: { $ref: '#/components/schemas/Names' }
        max_input: { $ref: '#/components/schemas/InputCap' }
        unpriced: *unpriced
        timezone: { type: string }
        anchor: { type: string }
        limits_in_force: *in_force
    Plan:
      allOf: *object
      properties:
        project: { $ref: '#/components/schemas/Name' }
        limits: *limits
        allow_models: { $ref: '#/components/schemas/Names' }
        deny_models: { $ref: '#/components/schemas/Names' }
        max_input: { $ref: '#/components/schemas/InputCap' }
        unpriced: *unpriced
    Tenant:
      allOf: *object
      properties:
        project: { $ref: '#/components/schemas/Name' }
        plan: { $ref: '#/components/schemas/Name' }
        parent: { $ref: '#/components/schemas/Name' }
        inherit: { type: boolean, default: true }
        suspended: { type: boolean, default: false }
        plan_claimed: { type: string, description: When the JWT that gave it its plan was issued. }
        timezone: { type: string }
        anchor: { type: string }
        alerts: { $ref: '#/components/schemas/TenantAlerts' }
        stripe_customer: { $ref: '#/components/schemas/Name' }
        limits: *limits
        allow_models: { $ref: '#/components/schemas/Names' }
        deny_models: { $ref: '#/components/schemas/Names' }
        max_input: { $ref: '#/components/schemas/InputCap' }
        unpriced: *unpriced
        keys: { type: object, writeOnly: true, additionalProperties: { $ref: '#/components/schemas/Key' } }
        limits_in_force: *in_force
    Key:
      allOf: *object
      properties:
        tenant: { type: string, readOnly: true }
        secret: &secret { type: string, description: Answered only once and only if Stint made it. }
        sha256: { type: string, writeOnly: true }
        plan: { $ref: '#/components/schemas/Name' }
        expires: { type: string }
        revoked: { type: boolean, default: false }
        addresses: { $ref: '#/components/schemas/Names' }
        origins: { $ref: '#/components/schemas/Names' }
        routes: { $ref: '#/components/schemas/Names' }
        previous_sha256: { type: string, writeOnly: true }
        previous_until: { type: string }
        limits: *limits
        allow_models: { $ref: '#/components/schemas/Names' }
        deny_models: { $ref: '#/components/schemas/Names' }
        max_input: { $ref: '#/components/schemas/InputCap' }
        unpriced: *unpriced
        limits_in_force: *in_force
    Token:
      allOf: *object
      required: [role]
      properties:
        role: { type: string, enum: [system_admin, project_admin, viewer, decide_only] }
        project: { $ref: '#/components/schemas/Name' }
        expires: { type: string }
        secret: *secret
        sha256: { type: string, writeOnly: true }
    AuditEntry:
      type: object
      required: [id, time, author, action, kind, name, tenant, project, before, after]
      properties:
        id: { type: integer }
        time: { type: string, format: date-time }
        author: { type: string }
        action: { type: string, enum: [create, update, rotate, delete] }
        kind: { type: string }
        name: { type: string }
        tenant: { type: string, nullable: true }
        project: { type: string, nullable: true }
        before: { type: object, nullable: true }
        after: { type: object, nullable: true }
