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
        - (*database/sql.Rows).Close
        - (io.Closer).Close
        - (*os.Root).Close
        - (*github.com/midwatch/midwatch/internal/store.Store).Close
        - (*github.com/midwatch/midwatch/memory.Store).Close
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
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
    # Imports point down the layers of docs/architecture.md. Each rule names
    # all that a layer may import of this module; the longest prefix wins.
    depguard:
      rules:
        ground:
          list-mode: lax
          files: ["**/internal/{text,units,files,pg,testneed}/*.go"]
          deny: &module
            - pkg: github.com/midwatch/midwatch
              desc: imports point down the layers of docs/architecture.md
        nouns:
          list-mode: lax
          files: ["**/internal/{fleet,proc,headroom}/*.go"]
          deny: *module
          allow:
            - &text github.com/midwatch/midwatch/internal/text
            - &units github.com/midwatch/midwatch/internal/units
            - &files github.com/midwatch/midwatch/internal/files
        settings:
          list-mode: lax
          files: ["**/internal/{config,home}/*.go"]
          deny: *module
          allow:
            - *text
            - *units
            - *files
            - &fleet github.com/midwatch/midwatch/internal/fleet
            - &proc github.com/midwatch/midwatch/internal/proc
        rules: # Strict, since they may do no I/O.
          list-mode: strict
          files: ["**/internal/rules/*.go", "!$test"]
          allow: [cmp, fmt, hash/fnv, maps, path, regexp, slices, strings, time, *text, *units, *fleet]
        reports:
          list-mode: lax
          files: ["**/internal/{report,opsdir}/*.go"]
          deny: *module
          allow:
            - *text
            - *units
            - *fleet
            - github.com/midwatch/midwatch/internal/config
            - &report github.com/midwatch/midwatch/internal/report
        edges:
          list-mode: lax
          files: ["**/internal/{store,keeper,adapter,worktree,notify,taskfile,formula,forge}/*.go", "!$test"]
          deny: *module
          allow:
            - *text
            - *units
            - *files
            - *fleet
            - *proc
            - &config github.com/midwatch/midwatch/internal/config
            - &home github.com/midwatch/midwatch/internal/home
            - &pg github.com/midwatch/midwatch/internal/pg$
            - &rules github.com/midwatch/midwatch/internal/rules
        atelier:
          list-mode: lax
          files: ["**/internal/atelier/*.go"]
          deny: *module
          allow: [*text, *units, *files, *fleet, *rules]
        memory: # Strict, so that importing it brings in no database.
          list-mode: strict
          files: ["**/memory/*.go", "!$test"]
          allow: [$gostd, github.com/blevesearch/snowballstem, golang.org/x/text]
        memory-back-ends:
          list-mode: lax
          files: ["**/memory/*/*.go", "**/internal/memorytest/*.go", "!$test"]
          deny: *module
          allow: [*pg, github.com/midwatch/midwatch/memory]
        watchdog:
          list-mode: lax
          files: ["**/watchdog/*.go"]
          deny: *module
          allow: [*fleet, *rules, github.com/midwatch/midwatch/watchdog]
        agent: # Strict, so that importing it brings in no SDK and no database.
          list-mode: strict
          files: ["**/agent/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/google/uuid
            - *text
            - *units
            - *files
            - *fleet
            - *proc
            - *config
            - *home
            - github.com/midwatch/midwatch/memory$
            - github.com/midwatch/midwatch/watchdog
        models:
          list-mode: lax
          files: ["**/agent/{anthropic,openai,internal/wire}/*.go", "!$test"]
          deny: *module
          allow: [*text, *units, &agent github.com/midwatch/midwatch/agent]
        builtin:
          list-mode: lax
          files: ["**/internal/builtin/*.go", "!$test"]
          deny: *module
          allow: [*text, *files, *proc, *config, *home, *agent, github.com/midwatch/midwatch/memory, github.com/midwatch/midwatch/internal/adapter]
        service:
          list-mode: lax
          files: ["**/internal/{pool,service,patrol,daemon}/*.go", "!$test"]
          deny: *module
          allow:
            - *text
            - *units
            - *files
            - *fleet
            - *proc
            - *config
            - *home
            - *rules
            - github.com/midwatch/midwatch/internal/headroom
            - github.com/midwatch/midwatch/internal/store
            - &keeper github.com/midwatch/midwatch/internal/keeper
            - github.com/midwatch/midwatch/internal/adapter
            - github.com/midwatch/midwatch/internal/notify
            - github.com/midwatch/midwatch/internal/forge
            - *report
            - github.com/midwatch/midwatch/internal/opsdir
            - github.com/midwatch/midwatch/internal/formula
            - github.com/midwatch/midwatch/memory
            - github.com/midwatch/midwatch/internal/taskfile
            - &pool github.com/midwatch/midwatch/internal/pool
            - &worktree github.com/midwatch/midwatch/internal/worktree
            - &service github.com/midwatch/midwatch/internal/service
            - &patrol github.com/midwatch/midwatch/internal/patrol
        front-ends: # They reach the store through the service.
          list-mode: lax
          files: ["**/internal/{cli,drill,mcp,top,web}/*.go", "!$test"]
          deny: *module
          allow:
            - *text
            - *units
            - *files
            - *fleet
            - *proc
            - *config
            - *home
            - *keeper
            - *worktree
            - *pool
            - *report
            - *service
            - *patrol
            - github.com/midwatch/midwatch/internal/atelier
            - github.com/midwatch/midwatch/internal/builtin
            - github.com/midwatch/midwatch/internal/daemon
            - github.com/midwatch/midwatch/internal/drill
            - github.com/midwatch/midwatch/internal/mcp
            - github.com/midwatch/midwatch/internal/top
            - github.com/midwatch/midwatch/internal/web
            - github.com/midwatch/midwatch/memory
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
