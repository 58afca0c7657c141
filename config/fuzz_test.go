package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
)

// withEnvFile comes first in each fuzzed config, so that no other file is ever read.
const withEnvFile = "env_file: '.env'\n"

func FuzzConfig(f *testing.F) {
	f.Add(`
listen: ":8080"
log: {level: DEBUG, format: json}
queue: {redis: "${REDIS:-}", worker_concurrency: 4}
sources:
  Blog: &cms {type: cms, secrets: ["${SECRET}"], site_url: "https://www.example.com", settle: 1d}
  site:
    <<: *cms
    sync_every: 5m
destinations:
  hook: {type: hook, url: "${URL}", rate_limit: 10/s, enrich: yes, retry: {first: 1s, max: 5m}}
  search: {type: search, url: "http://127.0.0.1/$${x}", match: {locales: en-us}}
  build: {type: build, url: "${URL}", match: {sources: [blog]}, quiet: 1s, max_per_day: 3}
`, "# keys\nSECRET='a \"b\" #c'\nexport URL=https://example.com/hook\n")
	f.Add("sources: &a {x: *a}\n", "A=\"\\u00e9\\n\"\n")
	f.Add("sources: {a: {type: cms, secrets: ~}}\n---\n", "")
	f.Fuzz(func(t *testing.T, yaml, env string) {
		cfg, err := loadFiles(t, withEnvFile+yaml, env)
		if err != nil {
			require.ErrorContains(t, err, "cmsgate.yaml", "an error says where it is")
			return
		}
		assert.True(t, filepath.IsAbs(cfg.DataDir))
		assert.Positive(t, cfg.Queue.WorkerConcurrency)
		for _, source := range cfg.Sources {
			assert.Regexp(t, `^[a-z0-9_-]+$`, source.Name)
			assert.NotContains(t, source.Secrets, config.Secret(""))
			assert.Positive(t, source.SyncEvery)
		}
		for _, d := range cfg.Destinations {
			assert.Positive(t, min(d.Timeout, d.Retry.First, d.Retry.Max, d.Retry.GiveUpAfter))
			assert.Positive(t, d.Concurrency)
		}

		if strings.Contains(yaml+env, "\r") || strings.Contains(yaml+env, "\uFEFF") || strings.ToValidUTF8(yaml+env, "") != yaml+env {
			return
		}
		asWindowsSavesIt := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
		again, err := loadFiles(t, asWindowsSavesIt(withEnvFile+yaml), asWindowsSavesIt(env))
		require.NoError(t, err)
		assert.Equal(t, cfg.Root.Fingerprint(), again.Root.Fingerprint())
	})
}

func FuzzEnvFile(f *testing.F) {
	const secret = "s3cr3t-0f-th3-cm5"
	f.Add("A=1\nSECRET='", "' # note\n")
	f.Add("SECRET=\"", "\\q\n")
	f.Add("", "=\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		_, err := loadFiles(t, withEnvFile+`sources: {blog: {type: cms, secrets: ["${SECRET}"]}}`, before+secret+after)
		if err != nil {
			assert.NotContains(t, err.Error(), secret)
		}
	})
}
