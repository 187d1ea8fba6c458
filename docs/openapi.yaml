openapi: 3.1.0
info:
  title: Kennel admin API
  version: 0.1.0
  license: { name: Apache-2.0, identifier: Apache-2.0 }
  description: |
    Everything that the admin UI does. The routes for editors are in api.md.

    `x-access` is the least role that an operation needs: `member` is any login, then `viewer`, then `admin`.
    The admin token is an admin. A change made with a cookie or by single sign-on needs `X-Kennel-Request: 1`.
    Times are milliseconds since 1970. Replies may gain fields.
servers:
  - url: /admin/api
security:
  - token: []

paths:
  /session:
    post:
      x-access: public
      security: []
      summary: Log in with a link's code, or with the admin token or a key as `token`, and get a cookie
      requestBody:
        content: { application/json: { schema: { properties: { code: { type: string }, token: { type: string } } } } }
      responses: &session
        '200':
          description: Who is logged in
          content: { application/json: { schema: { $ref: '#/components/schemas/Session' } } }
        default: &error { $ref: '#/components/responses/Error' }
    get: { x-access: member, summary: Who is logged in, responses: *session }
    delete:
      x-access: member
      summary: Log out
      responses: &done { '200': { description: Done }, default: *error }
  /sign-in:
    get:
      x-access: public
      security: []
      summary: Whether there is an OpenID provider
      responses: { '200': { description: '`issuer`, or null' }, default: *error }
    post:
      x-access: public
      security: []
      summary: Begin a sign-in with an empty body, or finish one with what the provider sent back
      requestBody:
        content: { application/json: { schema: { properties: { secret: { type: string }, state: { type: string }, code: { type: string } } } } }
      responses:
        '200': { description: 'The provider''s `url` to go to, with the attempt''s `secret`; or else a session''s cookie' }
        default: *error
  /terminal-logins:
    post:
      x-access: public
      security: []
      summary: Begin a `kennel login` with `host`, or ask for its answer with `secret`
      requestBody:
        content: { application/json: { schema: { properties: { host: { type: string }, secret: { type: string } } } } }
      responses:
        '200': { description: 'Empty while it waits; then, once, what was put and `person`' }
        '201': { description: '`code` and `secret`' }
        default: *error
  /terminal-logins/{name}:
    parameters: [{ name: name, in: path, required: true, description: The terminal's code, schema: { type: string } }]
    get:
      x-access: member
      summary: Which terminal waits with this code
      responses: &terminal { '200': { description: '`host` and `address`' }, default: *error }
    put:
      x-access: member
      summary: Hand it a key and a tool's settings
      requestBody:
        content:
          application/json:
            schema:
              required: [key]
              properties: { key: { type: string }, settings: { type: string }, file: { type: string }, notes: { type: array, items: { type: string } } }
      responses: *terminal
  /login-links:
    post:
      x-access: admin
      summary: Make a link that logs in once
      responses: { '200': { description: '`url` and `expires_ms`' }, default: *error }

  /status:
    get:
      x-access: viewer
      summary: Models, jobs, devices, warnings and the newest 30 events
      responses:
        '200':
          description: The status
          content: { application/json: { schema: { $ref: '#/components/schemas/Status' } } }
        default: *error
  /activity:
    get:
      x-access: viewer
      summary: The last hour, by minute
      responses:
        '200':
          description: >-
            `minutes`, oldest first, each with `time_ms`, counts of `completion`, `chat`, `embedding` and `failed`,
            and `p50_ms` and `p95_ms` to the first token
        default: *error
  /live:
    get:
      x-access: viewer
      summary: The status and the activity as they change
      responses:
        '200':
          description: Events named `status`, at each change and every 2 s, and `activity`, with the list of minutes
          content: { text/event-stream: {} }
        default: *error

  /catalogue:
    get:
      x-access: viewer
      summary: The models known by name, and whether each fits
      responses:
        '200':
          description: >-
            `models`, each with `name`, `repository`, `description`, `licence`, `roles`, `download_bytes`,
            `assigned_as` and `fit` (a Fit); and `hub`, with `token_set`
        default: *error
  /plan:
    post:
      x-access: admin
      summary: What adding or changing a model would lead to; it changes nothing
      requestBody: &new-model
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/NewModel' } } }
      responses:
        '200':
          description: The verdict, with `plan` (bytes by device) and `largest_context`
          content: { application/json: { schema: { $ref: '#/components/schemas/Fit' } } }
        default: *error
  /models:
    post:
      x-access: admin
      summary: Assign a model, which is then downloaded and loaded
      requestBody: *new-model
      responses:
        '201': &model
          description: The model
          content: { application/json: { schema: { $ref: '#/components/schemas/Model' } } }
        '200': *model
        default: *error
  /models/{name}:
    parameters: &named [{ name: name, in: path, required: true, schema: { type: string } }]
    patch:
      x-access: admin
      summary: Change the options that are given; null restores a default
      requestBody:
        content: { application/json: { schema: { $ref: '#/components/schemas/ModelOptions' } } }
      responses: &one-model { '200': *model, default: *error }
    delete:
      x-access: admin
      summary: Remove a model, or cancel its download; answers once its processes have ended
      parameters: [{ name: files, in: query, description: Also delete what Kennel downloaded, schema: { type: boolean } }]
      responses: *done
  /aliases:
    get:
      x-access: viewer
      summary: The aliases, which the status has too
      responses: { '200': { description: '`aliases`, a list of Alias' }, default: *error }
    post:
      x-access: admin
      summary: Add an alias; one that exists is refused with 409
      requestBody:
        content: { application/json: { schema: { required: [name, target], properties: { name: { type: string }, target: { type: string }, fallback: { type: [string, 'null'] } } } } }
      responses: { '201': { description: The alias }, default: *error }
  /aliases/{name}:
    parameters: *named
    put:
      x-access: admin
      summary: Point a name or a pattern at a model, once that has passed its test batch
      requestBody:
        content: { application/json: { schema: { required: [target], properties: { target: { type: string, description: 'MODEL or MODEL:ADAPTER' }, fallback: { type: [string, 'null'], description: 'A model; null removes it, and absent keeps it' } } } } }
      responses:
        '201': &alias
          description: The alias
          content: { application/json: { schema: { $ref: '#/components/schemas/Alias' } } }
        '200': *alias
        default: *error
    delete: { x-access: admin, summary: Remove an alias, responses: *done }
  /models/{name}/retry:
    parameters: *named
    post: { x-access: admin, summary: 'Try a failed model again, or a degraded one at full settings', responses: *one-model }
  /models/{name}/load:
    parameters: *named
    post: { x-access: admin, summary: Load an idle model now, responses: *one-model }
  /models/{name}/unload:
    parameters: *named
    post: { x-access: admin, summary: Free a model's memory until its next request, responses: *one-model }
  /models/{name}/rollback:
    parameters: *named
    post:
      x-access: admin
      summary: Undo the model's last activation or deactivation of an adapter
      responses: &active-adapter
        '200': { description: '`model`, and `active`, which is an adapter''s name or null; and any `active_for_edits`' }
        default: *error
  /models/{name}/deactivate:
    parameters: *named
    post: { x-access: admin, summary: Serve the model's plain name with no adapter, responses: *active-adapter }
  /adapters:
    get:
      x-access: viewer
      summary: The adapters, and each model's last 20 activations
      responses:
        '200':
          description: >-
            `adapters`, each with `name`, `model`, `id`, `origin` (trained or imported), `task`, `active`, `path`, `bytes`,
            `rank` and `added_ms`; and `history`, by model, newest first, each with `adapter` and `time_ms`
        default: *error
    post:
      x-access: admin
      summary: Import a LoRA adapter's GGUF, which is checked against the model and copied
      requestBody:
        content:
          application/json:
            schema:
              required: [name, model, path]
              properties:
                name: { type: string }
                model: { type: string }
                path: { type: string, description: An absolute path on the server }
      responses: { '201': { description: The adapter }, default: *error }
  /adapters/{name}:
    parameters: *named
    delete: { x-access: admin, summary: Delete an adapter that is not active, responses: *active-adapter }
  /adapters/{name}/file:
    parameters: *named
    get:
      x-access: admin
      summary: Export an adapter
      responses: { '200': { description: Its GGUF }, default: *error }
    put:
      x-access: admin
      summary: Import an adapter from the body, whole or in pieces of up to 32 MiB
      parameters:
        - { name: model, in: query, required: true, schema: { type: string } }
        - { name: offset, in: query, schema: { type: integer }, description: Where this piece starts }
        - { name: total, in: query, schema: { type: integer }, description: The whole file's bytes }
      requestBody: { content: { application/octet-stream: {} } }
      responses:
        '200': { description: '`received_bytes`, for a piece that is not the last' }
        '201': { description: The adapter }
        default: *error
  /adapters/{name}/activate:
    parameters: *named
    post: { x-access: admin, summary: Serve its model's plain name with it, responses: *active-adapter }
  /storage:
    get:
      x-access: viewer
      summary: What models take on disk
      responses:
        '200':
          description: >-
            `path`, `used_bytes`, `free_bytes`, `total_bytes`, and `models`, each with `name`, `bytes`, `partial`
            and `assigned`
        default: *error
  /storage/{name}:
    parameters: *named
    delete: { x-access: admin, summary: 'Delete the files of a model that is not assigned, partial or whole', responses: *done }
  /hub-token:
    put:
      x-access: admin
      summary: Set the token for gated models; it is never shown again
      requestBody:
        content: { application/json: { schema: { required: [token], properties: { token: { type: string } } } } }
      responses: *done
    delete: { x-access: admin, summary: Forget the hub token, responses: *done }

  /sources:
    get:
      x-access: viewer
      summary: The sources to draw on and to fine-tune on
      responses: { '200': { description: '`sources`, each a Source' }, default: *error }
    post:
      x-access: admin
      summary: Add a source, and scan and index it; one with no location awaits an upload
      requestBody:
        content:
          application/json:
            schema:
              allOf: [{ $ref: '#/components/schemas/SourceOptions' }]
              properties:
                location: { type: string, description: 'A git URL, or the absolute path of a folder or an archive' }
                name: { type: string }
                file_name: { type: string, description: 'Of the archive to be uploaded; a free name is made of it' }
      responses:
        '201': &source
          description: The source
          content: { application/json: { schema: { $ref: '#/components/schemas/Source' } } }
        default: *error
  /sources/{name}:
    parameters: *named
    get: { x-access: viewer, summary: 'One source, with its `overrides`', responses: &one-source { '200': *source, default: *error } }
    patch:
      x-access: admin
      summary: Change the options that are given, and scan again; an empty string removes one
      requestBody:
        content: { application/json: { schema: { $ref: '#/components/schemas/SourceOptions' } } }
      responses: *one-source
    delete: { x-access: admin, summary: Delete Kennel's copy of a source and its credentials, responses: *done }
  /forges:
    get:
      x-access: admin
      summary: The organisations on GitHub, GitLab and Gitea whose repositories can be picked
      responses: { '200': { description: '`forges`, each without its `repositories`' }, default: *error }
    post:
      x-access: admin
      summary: Add a forge; it is kept only if its repositories can be listed
      requestBody:
        content:
          application/json:
            schema:
              allOf: [{ $ref: '#/components/schemas/ForgeOptions' }]
              properties:
                url: { type: string, description: "Of the owner's page, or with `owner` of the forge" }
                kind: { enum: [github, gitlab, gitea] }
                owner: { type: string }
                name: { type: string }
      responses:
        '201': &forge
          description: The forge, with `repositories`, each with `id`, `path`, `private`, `fork`, `archived`, `empty` and `source`
        default: *error
  /forges/{name}:
    parameters: *named
    get: { x-access: admin, summary: One forge and its last list, responses: &one-forge { '200': *forge, default: *error } }
    patch:
      x-access: admin
      summary: Change the options that are given; a token goes to its sources too
      requestBody:
        content: { application/json: { schema: { $ref: '#/components/schemas/ForgeOptions' } } }
      responses: *one-forge
    delete: { x-access: admin, summary: Forget a forge and every copy of its token; its sources stay, responses: *done }
  /forges/{name}/refresh:
    parameters: *named
    post: { x-access: admin, summary: List its repositories again, responses: *one-forge }
  /forges/{name}/sources:
    parameters: *named
    post:
      x-access: admin
      summary: Make sources of these repositories
      requestBody:
        content:
          application/json:
            schema:
              properties:
                repositories: &picked-names { type: array, items: { type: string } }
                limited: { type: boolean, description: "Without it or a list, the rule of the forge holds" }
                groups: *picked-names
                people: *picked-names
                keys: *picked-names
      responses: *one-forge
  /forges/{name}/webhook:
    parameters: *named
    post:
      x-access: admin
      summary: Make a new secret for its webhooks, which is shown once
      responses: { '200': { description: '`secret`, and the `path` to call under `public_url`' }, default: *error }
  /sources/{name}/removal:
    parameters: *named
    get:
      x-access: admin
      summary: What removing a source would stop or delete
      responses: { '200': { description: '`effects`, each a string' }, default: *error }
  /sources/{name}/refresh:
    parameters: *named
    post: { x-access: admin, summary: Fetch and scan a source again, responses: *one-source }
  /sources/{name}/upload:
    parameters: *named
    put:
      x-access: admin
      summary: Send an archive, or one piece of it; the scan starts at the last byte
      parameters:
        - { name: offset, in: query, description: Of this piece, schema: { type: integer, default: 0 } }
        - { name: total, in: query, description: The archive's size; by default this piece ends it, schema: { type: integer } }
      requestBody: { content: { application/octet-stream: {} } }
      responses: { '200': { description: '`received_bytes`' }, default: *error }
  /sources/{name}/files:
    parameters: *named
    get:
      x-access: admin
      summary: Each file's verdict
      parameters:
        - { name: verdict, in: query, schema: { type: string } }
        - { name: search, in: query, description: Part of a path, schema: { type: string } }
        - { name: pattern, in: query, description: As in an override, schema: { type: string } }
        - { name: offset, in: query, schema: { type: integer } }
        - { name: limit, in: query, schema: { type: integer, default: 200, maximum: 10000 } }
      responses:
        '200': { description: '`total`, and `files` with `path`, `language`, `verdict`, `reason`, `overridden`, `held_out` and `bytes`' }
        default: *error
  /run-plan:
    post:
      x-access: admin
      summary: What starting this run would lead to; changes nothing
      requestBody: &new-run
        content: { application/json: { schema: { $ref: '#/components/schemas/NewRun' } } }
      responses:
        '200':
          description: >-
            `settings`, `train_files`, `held_out_files`, `device`, `planned_bytes`, `budget_bytes`, a `warning` about limited sources, a `doubt` if too little is held out, a `note` on what
            is given up to fit, and any `refusal`, with `fitting_settings` where others would fit
        default: *error
  /runs:
    get:
      x-access: viewer
      summary: The fine-tuning runs, oldest first
      responses: { '200': { description: '`runs`, each a Run' }, default: *error }
    post:
      x-access: admin
      summary: Queue a run
      requestBody: *new-run
      responses:
        '201': &run
          description: The run
          content: { application/json: { schema: { $ref: '#/components/schemas/Run' } } }
        default: *error
  /runs/{name}:
    parameters: *named
    get:
      x-access: admin
      summary: One run, with its `history` (up to 300 of step and loss), its `checks` and its verdict's `examples`
      responses: &one-run { '200': *run, default: *error }
    delete: { x-access: admin, summary: 'Delete a run that is not under way, with its adapter', responses: *done }
  /runs/{name}/stop:
    parameters: *named
    post: { x-access: admin, summary: 'Stop a run, keeping its progress; or the schedule of one that has ended', responses: *one-run }
  /runs/{name}/resume:
    parameters: *named
    post: { x-access: admin, summary: Take up a stopped or failed run, responses: *one-run }

  /evaluations:
    get: { x-access: viewer, summary: 'The `evaluations`, oldest first, without their results', responses: *done }
    post:
      x-access: admin
      summary: Measure completion on a source
      requestBody:
        content:
          application/json:
            schema:
              required: [source]
              properties:
                source: { type: string }
                models: { type: array, maxItems: 4, items: { type: string }, description: MODEL or MODEL:ADAPTER }
                retrieval: { enum: [both, 'on', 'off'], default: both }
                only: { enum: [all, cross_file, other], default: all }
                lines: { type: integer, minimum: 1, maximum: 100000, default: 300 }
                context_bytes: { type: integer, minimum: 100, maximum: 32000, default: 2000 }
      responses:
        '201':
          description: >-
            `name`, `settings`, `state` (queued, scoring, done or failed), `progress`, `eta_ms`, `created_ms`,
            `finished_ms` and `error`
        default: *error
  /evaluations/{name}:
    parameters: *named
    get:
      x-access: viewer
      summary: One evaluation, with its `result` once done. Only an admin gets the result's `examples`
      responses: *done
    delete: { x-access: admin, summary: Stop an evaluation and forget it, responses: *done }

  /playground/models:
    get:
      x-access: member
      summary: The models' names by role
      responses:
        '200': { description: 'Lists called `completion`, `chat`, `embedding` and `edit`, each with its default first; the `edit_format` of the last; and `chat_context`, the default chat model''s context once it is known; likewise `chat_tools` and `completion_fim`, whether the defaults call tools and fill in the middle' }
        default: *error
  /playground/sources:
    get: { x-access: member, summary: 'As /v1/sources, for a login', responses: *done }
  /search:
    post:
      x-access: member
      summary: As /v1/search, for a login; changes nothing
      requestBody:
        content:
          application/json:
            schema:
              required: [query]
              properties:
                query: { type: string, maxLength: 4096 }
                sources: { type: array, items: { type: string } }
                limit: { type: integer, default: 10, maximum: 100 }
                by: { enum: [both, words, meaning], default: both }
      responses: { '200': { description: '`passages`, the `sources` that were searched, `by_meaning` and `took_ms`' }, default: *error }
  /playground/completions:
    post: { x-access: member, summary: 'As /v1/completions, for a login', responses: *done }
  /playground/edit:
    post: { x-access: member, summary: 'As /backend/next_edit_autocomplete, for a login', responses: *done }
  /playground/chat:
    post: { x-access: member, summary: 'As /v1/chat/completions, for a login', responses: *done }

  /jobs/{name}/restart:
    parameters: *named
    post: { x-access: admin, summary: 'Restart a job, or retry a failed one', responses: *done }
  /logs/{name}:
    parameters: *named
    get:
      x-access: viewer
      summary: The last 64 KiB of a job's log, or of the watchdog's
      parameters: [{ name: follow, in: query, schema: { type: boolean } }]
      responses:
        '200':
          description: '`lines`; when following, events named `lines`, each a list, and `alive`'
          content: { application/json: {}, text/event-stream: {} }
        default: *error
  /diagnostics:
    get:
      x-access: admin
      summary: The status, settings and Kennel's own logs, with no secrets and no code
      responses: { '200': { description: One JSON file }, default: *error }

  /keys:
    get:
      x-access: member
      summary: The personal keys; a user gets only their own
      responses:
        '200':
          description: The keys
          content:
            application/json: { schema: { properties: { keys: { type: array, items: { $ref: '#/components/schemas/Key' } } } } }
        default: *error
    post:
      x-access: member
      summary: Issue a key
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [name]
              properties:
                name: { type: string, maxLength: 100 }
                owner: { type: string, description: "A person. Without it, an admin's key is a service's, and anyone else's is their own." }
                expires_in_ms: { type: integer, description: 0 is never }
                requests_per_minute: { type: integer, description: 0 is no limit }
                max_concurrent: { type: integer, description: 0 is no limit }
      responses:
        '201':
          description: The key, with its secret in `key` this once
          content: { application/json: { schema: { $ref: '#/components/schemas/Key' } } }
        default: *error
  /people:
    get:
      x-access: viewer
      summary: People, by name
      parameters:
        - { name: search, in: query, description: Part of a name, schema: { type: string } }
        - { name: group, in: query, schema: { type: string } }
        - { name: offset, in: query, schema: { type: integer } }
        - { name: limit, in: query, schema: { type: integer, default: 100, maximum: 1000 } }
      responses: { '200': { description: '`people`, each a Person, and their `total`' }, default: *error }
    post:
      x-access: admin
      summary: Add a person, with a `name`
      requestBody: &granted
        content: { application/json: { schema: { $ref: '#/components/schemas/Granted' } } }
      responses: { '201': { description: The Person }, default: *error }
  /people/{name}:
    parameters: *named
    get:
      x-access: viewer
      summary: One person
      responses: &person
        '200':
          description: The person
          content: { application/json: { schema: { $ref: '#/components/schemas/Person' } } }
        default: *error
    patch: { x-access: admin, summary: Change or disable a person, requestBody: *granted, responses: *person }
    delete: { x-access: admin, summary: Forget a person and end their keys, responses: *done }
  /invitations/{name}:
    parameters: *named
    post:
      x-access: admin
      summary: Make a link that logs this person in once; 409 if a provider or a proxy signs them in
      responses: { '201': { description: '`url` and `expires_ms`' }, default: *error }
  /groups:
    get:
      x-access: viewer
      summary: The groups
      responses:
        '200': { description: '`groups`, each with `name`, `members`, `role`, `flag_role` and the three limits' }
        default: *error
    post:
      x-access: admin
      summary: Add a group, with a `name`
      requestBody: *granted
      responses: { '201': { description: The group }, default: *error }
  /groups/{name}:
    parameters: *named
    patch: { x-access: admin, summary: Change the role or limits of its members, requestBody: *granted, responses: *done }
    delete: { x-access: admin, summary: Remove a group, responses: *done }
  /grants:
    get:
      x-access: viewer
      summary: The limited models and adapters. A source has its limit among its own members.
      responses:
        '200': { description: '`grants`, each with `kind`, `name`, `limited`, `groups`, `people` and `keys`' }
        default: *error
  /grants/model/{name}:
    parameters: *named
    patch:
      x-access: admin
      summary: Say who may use a model. A list implies `limited`, and one that is absent stays as it is.
      requestBody: &audience
        content:
          application/json:
            schema:
              properties: { limited: { type: boolean }, groups: &names { type: array, items: { type: string } }, people: *names, keys: *names }
      responses: *done
  /grants/adapter/{name}:
    parameters: *named
    patch: { x-access: admin, summary: The same for an adapter, requestBody: *audience, responses: *done }
  /keys/{name}:
    parameters: *named
    patch:
      x-access: admin
      summary: Make a service's key a person's
      parameters: [{ name: by, in: query, description: Take it for an id, schema: { enum: [id] } }]
      requestBody:
        content: { application/json: { schema: { required: [owner], properties: { owner: { type: string } } } } }
      responses: *done
    delete:
      x-access: member
      summary: Revoke a key by PERSON/NAME or name, or else by id; only an admin may revoke another's
      parameters: [{ name: by, in: query, description: Take it for an id, schema: { enum: [id] } }]
      responses: *done
  /hosts:
    get:
      x-access: viewer
      summary: The worker hosts and the join tokens
      responses:
        '200':
          description: >-
            `hosts`, as in the status: each has `name`, `state` (`up`, `leaving` or `lost`), `address`, `token`,
            `version`, `joined_ms`, `last_contact_ms`, `gpu_error`, `devices`, `missing_adapters`, and `models` with
            `model`, `phase`, `progress`, `message`, `pid`, `context`, `planned_bytes`, `running` and `notes`.
            `tokens`: each has `name`, `created_ms` and the names of its `hosts`.
        default: *error
  /hosts/{name}:
    parameters: *named
    delete: { x-access: admin, summary: Forget a lost host, responses: *done }
  /join-tokens:
    post:
      x-access: admin
      summary: Issue a join token
      requestBody:
        required: true
        content: { application/json: { schema: { required: [name], properties: { name: { type: string, maxLength: 127 } } } } }
      responses:
        '201':
          description: >-
            The secret in `token`, this once; the `url` to join; and `loopback`, which is true if no other machine can
            reach that
        default: *error
  /join-tokens/{name}:
    parameters: *named
    delete: { x-access: admin, summary: Revoke a join token and cut off its hosts, responses: *done }
  /models/{name}/placement:
    parameters: *named
    patch:
      x-access: admin
      summary: Choose a model's hosts and its number of replicas; null resets either
      requestBody: &placement
        content:
          application/json:
            schema:
              properties:
                hosts:
                  type: [array, 'null']
                  maxItems: 64
                  items: { type: string }
                  description: Names, which may hold * and ?; `server` is the server's own machine
                replicas: { type: [integer, 'null'], minimum: 0, maximum: 1024, description: 0 is one on each host }
      responses:
        '200': { description: '`hosts` and `replicas` as they now are' }
        default: *error
  /models/{name}/placement-plan:
    parameters: *named
    post:
      x-access: admin
      summary: What that choice would come to, changing nothing
      requestBody: *placement
      responses:
        '200': { description: '`hosts`, `replicas`, and `allowed`: the hosts in contact that could run it. With none, the model would stop.' }
        default: *error
  /exclusions:
    get:
      x-access: viewer
      summary: The patterns of the paths that no model is shown
      responses: &exclusions { '200': { description: '`patterns`, in their order' }, default: *error }
    patch:
      x-access: admin
      summary: Add patterns at the end of that list, or take some off. Every source is scanned again.
      requestBody:
        content:
          application/json:
            schema: { properties: { add: { type: array, items: { type: string } }, remove: { type: array, items: { type: string } } } }
      responses: *exclusions
  /exclusions/{path}:
    get:
      x-access: viewer
      summary: Whether a path is excluded
      parameters: [{ name: path, in: path, required: true, schema: { type: string } }]
      responses: { '200': { description: '`excluded_by`: the pattern, or null' }, default: *error }
  /usage:
    get:
      x-access: viewer
      summary: Usage and acceptance
      parameters:
        - { name: by, in: query, description: 'Any of day, user, group, model, language and kind, with commas', schema: { type: string } }
        - { name: days, in: query, schema: { type: integer, default: 30 } }
        - &format { name: format, in: query, schema: { enum: [json, csv] } }
      responses:
        '200':
          description: >-
            `usage`: rows with the groups, `requests`, `cancelled`, `failed`, `refused`, `prompt_tokens`, `cached_tokens`,
            `completion_tokens`, `mean_first_token_ms`, `mean_total_ms`, `shown`, `accepted`, `acceptance`,
            `estimated_acceptance` and `estimated_from`. Null is unknown.
        default: *error
  /audit:
    get:
      x-access: viewer
      summary: The audit log, newest first
      parameters:
        - { name: before, in: query, description: Only entries with a lower id, schema: { type: integer } }
        - { name: limit, in: query, description: '100, or all for CSV', schema: { type: integer, maximum: 50000 } }
        - { name: search, in: query, description: Only entries that hold this text, schema: { type: string } }
        - { name: from, in: query, description: The first UTC day, schema: { type: string, format: date } }
        - { name: to, in: query, description: The last, schema: { type: string, format: date } }
        - *format
      responses:
        '200': { description: '`audit`: rows with `id`, `time_ms`, `time`, `actor`, `address`, `action` and `subject`' }
        default: *error

components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: The admin token }
  responses:
    Error:
      description: A refusal or a failure, with its cause and remedy
      content:
        application/json:
          schema:
            properties:
              error:
                properties:
                  message: { type: string }
                  code: { type: string }
                  action: { type: object, description: 'The remedy as data: `label`, `command`, and `method` and `path` or `page`' }
  schemas:
    Session:
      properties:
        name: &text { type: string }
        role: { enum: [admin, viewer, user] }
        single_sign_on: &flag { type: boolean }
        keys_required: *flag
        anonymous_usage: *flag
        public_url: &maybe-text { type: [string, 'null'] }
        person: *flag
        account: { description: 'Their Person, or null' }
        key: { description: 'The Key that logged in, or null' }
    Granted:
      properties:
        name: { type: string, maxLength: 127, description: Of a new one }
        role: { enum: [admin, viewer, user, none] }
        requests_per_minute: &limit { type: integer, description: 0 unsets it }
        max_concurrent: *limit
        tokens_per_day: *limit
        groups: { type: array, items: *text, description: 'A person''s, besides those that a provider names' }
        disabled: { type: boolean, description: A person's }
    Person:
      properties:
        name: *text
        role: *maybe-text
        requests_per_minute: &own-limit { type: [integer, 'null'] }
        max_concurrent: *own-limit
        tokens_per_day: *own-limit
        disabled: *flag
        issuer: { type: [string, 'null'], description: 'The provider''s address, or `proxy`' }
        confirmed_ms: { type: [integer, 'null'], description: When the issuer last vouched for them }
        lapsed: { type: boolean, description: Its word no longer counts }
        groups: *names
        provided_groups: *names
        effective: { description: 'With their groups: `role`, the three limits, `tokens_today`, and `refused`, which says why or is null' }
    Status:
      properties:
        version: *text
        url: *text
        time_ms: &number { type: integer }
        ready: *flag
        health: { description: 'As monitoring.md says: `level` (ok, empty, busy, warning or error), `summary`, and `problems`, each with level, kind, subject and message' }
        models: { type: array, items: { $ref: '#/components/schemas/Model' } }
        jobs: { type: array, items: { $ref: '#/components/schemas/Job' } }
        devices: { type: array, items: { $ref: '#/components/schemas/Device' } }
        hosts: { type: array, description: As GET /hosts lists them }
        adapters: { type: array, description: As GET /adapters lists them }
        sources: { type: array, items: { $ref: '#/components/schemas/Source' } }
        runs: { type: array, items: { $ref: '#/components/schemas/Run' } }
        warnings: { type: array, description: 'Clients'' mistakes in the last hour: kind, message, count and time_ms' }
        events: { type: array, items: { $ref: '#/components/schemas/Event' } }
    ModelOptions:
      properties:
        roles: &roles { type: array, items: { enum: [completion, chat, embedding, edit] } }
        context: &maybe-number { type: [integer, 'null'] }
        min_context: *maybe-number
        gpus: { type: array, items: *text, description: 'Devices'' ids, or "cpu"; if empty, Kennel chooses' }
        pinned: *flag
        idle_timeout_ms: *maybe-number
        busy_timeout_ms: *maybe-number
        engine: { enum: [auto, kennel, llama-server, vllm, upstream, null] }
        fp8: { type: [boolean, 'null'], description: 'vLLM holds the weights in 8 bits' }
        upstream_model: { type: [string, 'null'], description: What an endpoint calls the model }
        api_key: { type: [string, 'null'], writeOnly: true, description: An endpoint's key; never shown again }
        allow_sources: *flag
        fim_family: { enum: [qwen, starcoder, granite, mellum, seed-coder, glm, codellama, deepseek, codegemma, codestral, null] }
        parallel: { type: [integer, 'null'], description: The most requests that an endpoint gets at once }
    Alias:
      properties:
        name: *text
        target: { type: [string, 'null'], description: Null until its first target has passed }
        pending: { type: [string, 'null'], description: Where it moves next }
        fallback: { type: [string, 'null'], description: Answers while the target cannot }
        message: *maybe-text
        error: *maybe-text
    NewModel:
      allOf: [{ $ref: '#/components/schemas/ModelOptions' }]
      required: [source]
      properties:
        source: { type: string, description: 'A catalogue name, OWNER/NAME[:QUANT], a path on the server, or the URL of an endpoint' }
        name: *text
    Model:
      properties:
        name: *text
        source: *text
        roles: *roles
        default_for: *roles
        options: { $ref: '#/components/schemas/ModelOptions' }
        phase: { enum: [waiting, downloading, converting, loading, test batch, serving, idle, out of memory, failed] }
        progress: { type: number, minimum: 0, maximum: 1 }
        message: { type: string, description: One sentence for people }
        since_progress_ms: *number
        eta_ms: *maybe-number
        bytes_per_second: *maybe-number
        error: *maybe-text
        warm_people: { type: [integer, 'null'], description: How many people's prompts stay cached }
        used_gpu_bytes: *maybe-number
        error_code: *maybe-text
        cause: *maybe-text
        remedy: *maybe-text
        action: { type: [object, 'null'], description: 'The remedy as a call: label, method, path and body' }
        last_failure: { type: [object, 'null'], description: 'kind, time_ms, message and stderr_tail' }
        degraded: *flag
        stand_in: *flag
        engine: { enum: [kennel, llama-server, vllm, upstream] }
        engine_pid: *maybe-number
        endpoint: { type: [object, 'null'], description: 'url and key_set' }
        retry_after_s: *maybe-number
        notes: { type: array, items: *text }
        path: *maybe-text
        job: *text
        pid: *maybe-number
        device: *maybe-text
        context: *number
        planned_bytes: *number
        used_bytes: *number
        plan: { type: [object, 'null'], description: The settings and the bytes by device }
    ForgeOptions:
      properties:
        token: { type: string, writeOnly: true }
        adds_new: { type: boolean, description: Makes a source of each repository that appears }
        opens_private: { type: boolean, description: 'Without it or a limit, a private one is for admins' }
        refresh_every_ms: *number
        keys: *names
        groups: *names
        people: *names
        limited: { type: boolean, description: Of the sources that it adds }
    SourceOptions:
      properties:
        branch: *text
        username: *text
        token: { type: string, writeOnly: true }
        deploy_key: { type: string, writeOnly: true }
        host_key: *text
        refresh_every_ms: *number
        encoding: { type: string, description: Of files that are not UTF-8 }
        overrides:
          type: array
          items:
            properties:
              pattern: { type: string, description: As in a .gitignore }
              action: { enum: [include, exclude] }
              confirmed: { type: boolean, description: 'Includes the file of this very path, though it holds a secret' }
        keys: { type: array, items: *text, description: 'Names of keys that may draw on it; implies `limited`, as do the next two' }
        groups: *names
        people: *names
        limited: { type: boolean, description: False opens it to everyone }
    Source:
      properties:
        name: *text
        kind: { enum: [folder, git, archive] }
        location: *maybe-text
        branch: *maybe-text
        has_token: *flag
        public_key: *maybe-text
        state: { enum: [awaiting upload, queued, fetching, scanning, ready, failed] }
        progress: &real { type: number }
        refresh_every_ms: *number
        scanned_ms: *number
        revision: *text
        summary:
          type: [object, 'null']
          description: train_files, train_bytes, held_out_files, held_out_bytes, and files and bytes by verdicts and languages
        error: &trouble { type: [object, 'null'], description: 'code, cause and remedy' }
        limited: *flag
        groups: *names
        people: *names
        keys: *names
        warning: { type: [string, 'null'], description: 'Why some or all of it is not drawn on' }
        index:
          properties:
            state: { enum: [none, queued, indexing, ready, failed] }
            progress: *real
            detail: *text
            summary:
              type: [object, 'null']
              description: files, lines, passages, definitions, bytes, changed_files, indexed_ms, scanned_ms and revision
            error: *trouble
        vectors:
          properties:
            state: { enum: ['off', queued, embedding, ready, failed] }
            progress: *real
            summary: { type: [object, 'null'], description: 'passages, and how many of them the last job embedded' }
            error: *trouble
    NewRun:
      properties:
        name: *text
        model: *text
        sources: { type: array, items: *text }
        minutes: *real
        steps: *number
        at_night: *flag
        window: { type: string, examples: ['22:00-06:00'] }
        activate: { type: boolean, default: true, description: If its verdict is better }
        device: *text
        threads: *number
        rank: *number
        learning_rate: *real
        row_tokens: *number
        rows_per_step: *number
        batch_rows: *number
        task: { enum: [completion, edit], default: completion }
        every_ms: { type: integer, description: How long after its end it is repeated; from a second to a year }
        checkpointing: *flag
        seed: *number
        eval_lines: *number
    Run:
      properties:
        name: *text
        model: *text
        state: { enum: [queued, preparing, training, stopping, stopped, evaluating, done, failed] }
        message: *text
        progress: *real
        eta_ms: *number
        settings: { type: object }
        train_files: *number
        held_out_files: *number
        step: *number
        steps: *number
        best_step: { type: integer, description: The step whose adapter is kept }
        renew_at_ms: *maybe-number
        rivals: { type: [array, 'null'], description: 'For edits, the figures of each, and the `lead` over it' }
        loss: *real
        tokens_per_second: *real
        verdict: { enum: [better, no change, worse, null] }
        against: { type: [string, 'null'], description: 'The adapter whose figures are `base`; null for the model alone' }
        advice: *maybe-text
        base: &figures { type: [object, 'null'], description: 'loss, exact_match, edit_similarity and stop_rate' }
        tuned: *figures
        difference: { type: [object, 'null'], description: 'mean, low and high of each figure, tuned less base' }
        adapter_path: *maybe-text
        active: *flag
        error: *trouble
    Fit:
      properties:
        verdict: { enum: [fits, fits_after_evicting, needs_more, unknown] }
        message: *text
        needed_bytes: *number
        missing_bytes: *number
        evicts: { type: array, items: *text }
        stops: { type: array, items: *text, description: Models that could no longer be loaded beside this pinned one }
        lowers: { type: array, items: *text, description: Models that would then run with lower settings }
        notes: { type: array, items: *text }
    Job:
      description: A job's status file, which jobs.md describes
      properties:
        name: *text
        state: { enum: [waiting, starting, running, stopping, backoff, done, failed, stopped, invalid] }
        pid: *maybe-number
        started_ms: *maybe-number
        restarts: *number
        error: *maybe-text
        last_exit: { type: [object, 'null'] }
    Device:
      properties:
        id: *text
        kind: { enum: [cpu, gpu] }
        name: *text
        total_bytes: *number
        other_bytes: { type: integer, description: What other programs hold }
        budget_bytes: { type: integer, description: What Kennel may plan with }
        planned_bytes: *number
        available_bytes: *number
        models: { type: array, description: 'name, weights_bytes, cache_bytes, compute_bytes and total_bytes' }
    Event:
      properties:
        time_ms: *number
        level: { enum: [info, warning, error] }
        kind: *text
        model: *maybe-text
        message: *text
        details: { type: [object, 'null'] }
    Key:
      properties:
        id: *number
        name: *text
        owner: *maybe-text
        hint: { type: string, description: Its last four characters }
        created_ms: *number
        expires_ms: *maybe-number
        last_used_ms: *maybe-number
        requests_per_minute: *maybe-number
        max_concurrent: *maybe-number
        answered_ms: { description: "When a model last answered it since the server started. In the list, for its owner and admins." }
        last_failure: { description: "Likewise its last failed request, or null: `time_ms`, `request`, `status` and `message`" }
