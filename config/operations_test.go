package config_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOperationsDefaults(t *testing.T) {
	cfg, err := loadFiles(t, "data_dir: state\ntls: {domain: Hooks.Example.com.}", "")
	require.NoError(t, err)
	assert.Equal(t, ":443", cfg.Listen)
	assert.Equal(t, []string{"hooks.example.com"}, cfg.TLS.Domains)
	assert.Equal(t, filepath.Join(cfg.DataDir, "backups"), cfg.Backup.Dir)
	assert.Equal(t, 30*24*time.Hour, cfg.Retention)
}

func TestOperationsKeysAreChecked(t *testing.T) {
	for yaml, cause := range map[string]string{
		"retention: 6d":                           "retention: must be at least 7d",
		"backup: {dir: copies, keep: 3}":          "add backup.every",
		"backup: {every: 1ms}":                    "backup.every: must be at least 1s",
		"tls: {domain: ''}":                       "tls.domain",
		"tls: {domain: 'https://a.example'}":      "not a domain",
		"tls: {domain: '*.a.example'}":            "not a domain",
		"tls: {domain: 192.0.2.1}":                "not a domain",
		"tls: {cert_file: a.pem}":                 "both cert_file and key_file",
		"tls: {domain: a.example, key_file: a}":   "keep one",
		"tls: {domain: a.b, directory_url: acme}": "tls.directory_url",

		"alerts: {to: b}\ndestinations: {b: {type: build}}":               "alerts.to",
		"destinations: {ops: {type: hook, match: {types: alert.firing}}}": "alerts: {to: ops}",
	} {
		_, err := loadFiles(t, yaml, "")
		assert.ErrorContains(t, err, cause, yaml)
	}
}
