paths:
  /v1/cache:
    delete:
      operationId: purgeCache
      summary: Forgets the cached answers that match all of the parameters given
      x-permission: write
      parameters:
        - { name: tenant, in: query, schema: { type: string } }
        - { name: route, in: query, schema: { type: string } }
        - name: path
          in: query
          description: As callers send it, with no query. A closing star matches whatever follows.
          schema: { type: string }
      responses:
        200:
          description: How many answers were forgotten.
          content:
            application/json:
              schema:
                type: object
                required: [purged]
                properties:
                  purged: { type: integer }
