version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # The import direction of docs/architecture.md.
    depguard:
      rules:
        event:
          files: ["${config-path}/event/**", "!$test"]
          list-mode: lax
          deny: &ours [{pkg: github.com/cmsgate/cmsgate/, desc: imports point inward}]
        config:
          files: ["${config-path}/config/**", "!$test"]
          list-mode: lax
          deny: *ours
        store:
          files: ["${config-path}/store/**", "!$test"]
          list-mode: lax
          deny: *ours
        expression:
          files: ["${config-path}/expression/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/config
            - github.com/cmsgate/cmsgate/event
            - github.com/cmsgate/cmsgate/internal/htmltext
        adapters:
          files: ["${config-path}/adapters/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/adapters
            - github.com/cmsgate/cmsgate/config
            - github.com/cmsgate/cmsgate/event
            - github.com/cmsgate/cmsgate/internal/htmltext
            - github.com/cmsgate/cmsgate/internal/willosig
        destinations:
          files: ["${config-path}/destinations/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/config
            - github.com/cmsgate/cmsgate/destinations
            - github.com/cmsgate/cmsgate/event
            - github.com/cmsgate/cmsgate/expression
            - github.com/cmsgate/cmsgate/internal/willosig
        dedupe:
          files: ["${config-path}/dedupe/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/event
            - github.com/cmsgate/cmsgate/store
        worker:
          files: ["${config-path}/worker/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/config
            - github.com/cmsgate/cmsgate/destinations$
            - github.com/cmsgate/cmsgate/event
        queue:
          files: ["${config-path}/queue/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/config
            - github.com/cmsgate/cmsgate/destinations$
            - github.com/cmsgate/cmsgate/event
            - github.com/cmsgate/cmsgate/queue
            - github.com/cmsgate/cmsgate/store
            - github.com/cmsgate/cmsgate/worker
        ingest:
          files: ["${config-path}/ingest/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/cmsgate/cmsgate/adapters$
            - github.com/cmsgate/cmsgate/config
            - github.com/cmsgate/cmsgate/dedupe
            - github.com/cmsgate/cmsgate/destinations$
            - github.com/cmsgate/cmsgate/event
            - github.com/cmsgate/cmsgate/expression
            - github.com/cmsgate/cmsgate/queue$
            - github.com/cmsgate/cmsgate/store
        on-ingest:
          files: ["${config-path}/backup/**", "${config-path}/reconcile/**", "${config-path}/retention/**", "${config-path}/subscriptions/**", "!$test"]
          deny:
            - {pkg: github.com/cmsgate/cmsgate/alerts, desc: imports point inward}
            - {pkg: github.com/cmsgate/cmsgate/gateway, desc: imports point inward}
            - {pkg: github.com/cmsgate/cmsgate/operate, desc: imports point inward}
        gateway:
          files: ["${config-path}/gateway/*.go", "${config-path}/gateway/certs/**", "!$test"]
          deny:
            - {pkg: github.com/cmsgate/cmsgate/alerts, desc: imports point inward}
            - {pkg: github.com/cmsgate/cmsgate/operate, desc: imports point inward}
        below-app:
          files: ["${config-path}/alerts/**", "${config-path}/backup/**", "${config-path}/gateway/**", "${config-path}/operate/**", "${config-path}/reconcile/**", "${config-path}/retention/**", "${config-path}/subscriptions/**", "!$test"]
          deny:
            - {pkg: github.com/cmsgate/cmsgate/app, desc: imports point inward}
            - {pkg: github.com/cmsgate/cmsgate/adapters/, desc: only cmd names a provider}
        app:
          files: ["${config-path}/app/**", "!$test"]
          deny:
            - {pkg: github.com/cmsgate/cmsgate/adapters/, desc: only cmd names a provider}
            - {pkg: github.com/cmsgate/cmsgate/destinations/, desc: only cmd names a provider}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      tb: {begin: false}
    testifylint:
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
