paths:
  /v1/usage:
    get:
      operationId: getUsage
      summary: A usage report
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
        - { name: group_by, in: query, schema: { type: string } }
        - { name: timezone, in: query, schema: { type: string } }
        - { name: descendants, in: query, schema: { type: string } }
        - { name: format, in: query, schema: { type: string, enum: [json, csv] } }
      responses:
        200:
          description: The rows, and their total.
          content:
            text/csv: { schema: { type: string } }
            application/json:
              schema:
                type: object
                required: [rows, total, as_of, partial]
                properties:
                  rows: { type: array, items: { type: object } }
                  total: { type: object }
                  as_of: { type: string, format: date-time }
                  partial: { type: boolean }
