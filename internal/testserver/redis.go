package testserver

import (
	"net"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// Redis is a real server that keeps nothing on disk.
type Redis struct {
	*Process
	Address string
	args    []string
}

// StartRedis starts a server with extra command-line arguments.
func StartRedis(tb testing.TB, args ...string) *Redis {
	tb.Helper()
	redis := &Redis{Address: FreeAddress(tb), args: args}
	redis.Restart(tb)
	return redis
}

// URL is the value for queue.redis.
func (r *Redis) URL() string { return "redis://" + r.Address }

// Restart kills the server, if it runs, and starts an empty one at the same address.
func (r *Redis) Restart(tb testing.TB) {
	tb.Helper()
	if r.Process != nil {
		r.Kill()
	}
	host, port, err := net.SplitHostPort(r.Address)
	require.NoError(tb, err)
	args := append([]string{"--bind", host, "--port", port, "--save", "", "--dir", tb.TempDir()}, r.args...)
	r.Process = Start(tb, exec.CommandContext(tb.Context(), Program(tb, "redis-server"), args...))
	r.AwaitListening(tb, r.Address)
}
