version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocritic:
      disabled-checks:
        - exitAfterDefer # examples end with log.Fatal, as programs do
        - ifElseChain
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # flags every narrowing of a length that was checked already
        - G404 # jitter and seeded tests need no secrecy
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go$
        linters: [gosec]
      # Test tools run programs and read files at paths that they chose.
      - path: (internal/(servers|soak)|adaptertest|bench)/
        linters: [gosec]
        text: G(204|304|702|703)

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/chanmq/chanmq

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
