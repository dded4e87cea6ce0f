paths:
  /v1/nodes:
    get:
      operationId: listNodes
      summary: The nodes of the cluster
      description: Not for tokens that are confined to a project. A single node lists none.
      x-permission: read
      parameters:
        - name: show
          in: query
          description: '`recent` leaves out the nodes that left or were retired over a day ago.'
          schema: { type: string, enum: [recent, all], default: recent }
      responses:
        200:
          description: In the order of their latest starts.
          content:
            application/json:
              schema:
                type: object
                required: [cluster, items]
                properties:
                  cluster: { type: boolean }
                  items: { type: array, items: { $ref: '#/components/schemas/Node' } }
  /v1/nodes/{id}/retire:
    post:
      operationId: retireNode
      summary: Stop waiting for a silent node
      description: What it had not shipped is missing from the books and from quotas unless it comes back. A node that is still heard is refused with 409.
      x-permission: system
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        200:
          description: The node.
          content:
            application/json:
              schema: { $ref: '#/components/schemas/Node' }
components:
  schemas:
    Node:
      type: object
      required: [id, host, state, boot, started, last_seen, shipped_until, ended]
      properties:
        id: { type: string }
        host: { type: string }
        state: { enum: [active, silent, left, retired] }
        boot: { type: integer }
        started: { type: string, format: date-time }
        last_seen: { type: string, format: date-time }
        shipped_until: { type: string, format: date-time, nullable: true }
        ended: { type: string, format: date-time, nullable: true }
        self: { type: boolean, description: 'In a list, whether it is the node that answers.' }
