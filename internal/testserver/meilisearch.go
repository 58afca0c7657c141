package testserver

import (
	"os/exec"
	"testing"
)

// Meilisearch is a real server with a master key and no analytics.
type Meilisearch struct {
	*Process
	Address string
	// Key is the master key, the value for a destination's api_key.
	Key string
	dir string
}

// StartMeilisearch starts an empty server.
func StartMeilisearch(tb testing.TB) *Meilisearch {
	tb.Helper()
	server := &Meilisearch{Address: FreeAddress(tb), Key: "master-key-for-tests", dir: tb.TempDir()}
	server.Restart(tb)
	return server
}

// URL is the value for a destination's url.
func (m *Meilisearch) URL() string { return "http://" + m.Address }

// Restart kills the server, if it runs, and starts it with the same address and data.
func (m *Meilisearch) Restart(tb testing.TB) {
	tb.Helper()
	if m.Process != nil {
		m.Kill()
	}
	cmd := exec.CommandContext(tb.Context(), Program(tb, "meilisearch"),
		"--no-analytics", "--http-addr", m.Address, "--master-key", m.Key, "--log-level", "WARN")
	cmd.Dir = m.dir
	m.Process = Start(tb, cmd)
	m.AwaitListening(tb, m.Address)
}
