version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - gocognit
    - lll
    - makezero
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      check-type-assertions: true
      # Closing what was only read. Writers check their Close.
      exclude-functions:
        - (*os.File).Close
        - (*database/sql.DB).Close
        - (*database/sql.Rows).Close
        - (io.Closer).Close
        - (*io.PipeWriter).Close
        - (*os.Root).Close
        - (*github.com/midwatch/midwatch/internal/edge/store.Store).Close
        - (*github.com/midwatch/midwatch/memory.Store).Close
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$
          msg: the rules are given the time
    # Imports point down the layers of docs/architecture.md. Each rule names all that a layer may import of this module.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**/*.go", "!$test"]
          deny: &module
            - pkg: github.com/midwatch/midwatch
              desc: imports point down the layers of docs/architecture.md
          allow:
            - &base github.com/midwatch/midwatch/internal/base/
        fleet:
          list-mode: lax
          files: ["**/internal/fleet/*.go", "!$test"]
          deny: *module
          allow:
            - &units github.com/midwatch/midwatch/internal/base/units
            - &clock github.com/midwatch/midwatch/internal/base/clock
        rules: # Strict, since they may do no I/O.
          list-mode: strict
          files: ["**/internal/rules/**.go", "!$test"]
          allow:
            - &price github.com/midwatch/midwatch/internal/rules/price
            - cmp
            - crypto/sha256
            - encoding/json
            - errors
            - fmt
            - hash/fnv
            - maps
            - path$
            - reflect
            - regexp
            - slices
            - strconv
            - strings
            - time
            - &text github.com/midwatch/midwatch/internal/base/text
            - *units
            - *clock
            - &fleet github.com/midwatch/midwatch/internal/fleet
            - &watch github.com/midwatch/midwatch/internal/rules/watch
            - github.com/midwatch/midwatch/internal/rules/prompt
            - &tamper github.com/midwatch/midwatch/internal/rules/tamper
            - github.com/midwatch/midwatch/internal/base/secret
            - github.com/midwatch/midwatch/internal/base/manifest # for its names of folders
        settings:
          list-mode: lax
          files: ["**/internal/{config,home}/*.go", "!$test"]
          deny: *module
          allow: [*base, *fleet, *price]
        request:
          list-mode: lax
          files: ["**/internal/request/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - &config github.com/midwatch/midwatch/internal/config
        formats:
          list-mode: lax
          files: ["**/internal/format/**/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - &rules github.com/midwatch/midwatch/internal/rules
            - *config
            - &request github.com/midwatch/midwatch/internal/request
            - &format github.com/midwatch/midwatch/internal/format/
        edges:
          list-mode: lax
          files: ["**/internal/edge/**/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *config
            - &home github.com/midwatch/midwatch/internal/home
            - &edge github.com/midwatch/midwatch/internal/edge/
            - *tamper
            - github.com/midwatch/midwatch/internal/rules/unfit
        state:
          list-mode: lax
          files: ["**/internal/state/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - &memory github.com/midwatch/midwatch/memory
        view-and-plan:
          list-mode: lax
          files: ["**/internal/{view,plan}/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - *memory
            - &state github.com/midwatch/midwatch/internal/state
        service:
          list-mode: lax
          files: ["**/internal/service/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - *memory
            - *state
            - &view github.com/midwatch/midwatch/internal/view
            - &plan github.com/midwatch/midwatch/internal/plan
        health:
          list-mode: lax
          files: ["**/internal/{patrol,doctor}/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - *memory
            - *state
            - *view
            - *plan
            - &service github.com/midwatch/midwatch/internal/service
        runner: # Neither the daemon nor the service.
          list-mode: lax
          files: ["**/internal/{host,runner}/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - *memory
            - *state
            - *plan
            - &host github.com/midwatch/midwatch/internal/host
        jobs:
          list-mode: lax
          files: ["**/internal/jobs/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - *memory
            - *state
            - *view
            - *service
            - &patrol github.com/midwatch/midwatch/internal/patrol
            - *host
        daemon:
          list-mode: lax
          files: ["**/internal/daemon/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *rules
            - *config
            - *home
            - *request
            - *format
            - *edge
            - *memory
            - *state
            - *host
            - github.com/midwatch/midwatch/internal/runner
            - github.com/midwatch/midwatch/internal/jobs
        front-ends: # They reach neither the store nor the rules, but through the layers above those.
          list-mode: lax
          files: ["**/internal/front/**/*.go", "!$test"]
          deny: *module
          allow:
            - *base
            - *fleet
            - *config
            - *home
            - *request
            - *format
            - github.com/midwatch/midwatch/internal/edge/acp
            - github.com/midwatch/midwatch/internal/edge/adapter
            - github.com/midwatch/midwatch/internal/edge/keeper
            - github.com/midwatch/midwatch/internal/edge/pool
            - github.com/midwatch/midwatch/internal/edge/sandbox
            - github.com/midwatch/midwatch/internal/edge/step
            - github.com/midwatch/midwatch/internal/edge/worktree
            - *memory
            - &agent github.com/midwatch/midwatch/agent
            - *state
            - *view
            - *service
            - *patrol
            - github.com/midwatch/midwatch/internal/doctor
            - github.com/midwatch/midwatch/internal/daemon
            - github.com/midwatch/midwatch/internal/front/
        memory: # Strict, so that importing it brings in no database.
          list-mode: strict
          files: ["**/memory/*.go", "!$test"]
          allow: [$gostd, github.com/blevesearch/snowballstem, golang.org/x/text]
        memory-back-ends:
          list-mode: lax
          files: ["**/memory/*/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/midwatch/midwatch/internal/base/pg$
            - *memory
        watchdog:
          list-mode: lax
          files: ["**/watchdog/*.go", "!$test"]
          deny: *module
          allow: [*fleet, *watch]
        agent: # Strict, so that importing it brings in no model and no database.
          list-mode: strict
          files: ["**/agent/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/google/uuid
            - *text
            - *units
            - github.com/midwatch/midwatch/internal/base/files
            - github.com/midwatch/midwatch/internal/base/proc
            - *fleet
            - *config
            - *home
            - github.com/midwatch/midwatch/memory$
            - github.com/midwatch/midwatch/watchdog
        models:
          list-mode: lax
          files: ["**/agent/{anthropic,openai,internal/wire}/*.go", "!$test"]
          deny: *module
          allow: [*text, *units, *agent]
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(rules|fleet)/

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/midwatch/midwatch]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
