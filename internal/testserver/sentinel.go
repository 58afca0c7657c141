package testserver

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// MasterName is what a Sentinel calls its master.
const MasterName = "main"

// Sentinel is a real Sentinel that watches a master and one replica.
type Sentinel struct {
	*Process
	Address string

	servers  [2]*Redis
	password string
	client   *redis.SentinelClient
}

// StartSentinel starts all three, with one password for the Sentinel and
// another for the servers. Either may be empty.
func StartSentinel(tb testing.TB, sentinelPassword, serverPassword string) *Sentinel {
	tb.Helper()
	s := &Sentinel{Address: FreeAddress(tb), password: serverPassword}
	master := StartRedis(tb, s.serverArgs()...)
	s.servers = [2]*Redis{master, StartRedis(tb, s.replicaArgs(master)...)}
	// A Sentinel learns of replicas at its start, and then only every ten seconds.
	s.awaitReplica(tb, master)

	host, port, err := net.SplitHostPort(s.Address)
	require.NoError(tb, err)
	dir := tb.TempDir()
	// A Sentinel can take a second to connect to a new master, and must not call that one down too.
	settings := fmt.Sprintf(`bind %[1]s
port %[2]s
dir %[3]q
requirepass %[4]q
sentinel monitor %[5]s %[6]s 1
sentinel auth-pass %[5]s %[7]q
sentinel down-after-milliseconds %[5]s 1600
sentinel failover-timeout %[5]s 3000
`, host, port, dir, sentinelPassword, MasterName, strings.Replace(master.Address, ":", " ", 1), serverPassword)
	file := filepath.Join(dir, "sentinel.conf")
	require.NoError(tb, os.WriteFile(file, []byte(settings), 0o600))
	s.Process = Start(tb, exec.CommandContext(tb.Context(), Program(tb, "redis-server"), file, "--sentinel"))
	s.AwaitListening(tb, s.Address)
	s.client = redis.NewSentinelClient(&redis.Options{Addr: s.Address, Password: sentinelPassword})
	tb.Cleanup(func() { s.client.Close() })
	return s
}

func (s *Sentinel) serverArgs() []string {
	return []string{"--requirepass", s.password, "--masterauth", s.password, "--repl-diskless-sync-delay", "0"}
}

func (s *Sentinel) replicaArgs(master *Redis) []string {
	return slices.Concat(s.serverArgs(), []string{"--replicaof"}, strings.Split(master.Address, ":"))
}

// URL is the value for queue.redis when there are no passwords.
func (s *Sentinel) URL() string { return "redis://" + s.Address + "?master_name=" + MasterName }

// Servers returns the two servers in the roles that the Sentinel now gives them.
func (s *Sentinel) Servers(tb testing.TB) (master, replica *Redis) {
	tb.Helper()
	address, err := s.client.GetMasterAddrByName(tb.Context(), MasterName).Result()
	require.NoError(tb, err)
	if s.servers[0].Address == net.JoinHostPort(address[0], address[1]) {
		return s.servers[0], s.servers[1]
	}
	return s.servers[1], s.servers[0]
}

// Client connects to a server until the test ends.
func (r *Redis) Client(tb testing.TB, password string) *redis.Client {
	tb.Helper()
	client := redis.NewClient(&redis.Options{Addr: r.Address, Password: password})
	tb.Cleanup(func() { client.Close() })
	return client
}

func (s *Sentinel) awaitReplica(tb testing.TB, master *Redis) {
	tb.Helper()
	client := master.Client(tb, s.password)
	master.Await(tb, "a replica in step", func() bool {
		return strings.Contains(client.Info(tb.Context(), "replication").Val(), "state=online")
	})
}

// FailOver kills the master, waits until the Sentinel has promoted the replica,
// and brings the old master back as its replica.
func (s *Sentinel) FailOver(tb testing.TB) {
	tb.Helper()
	s.Await(tb, "the Sentinel to know a replica that it can promote", func() bool {
		replicas := s.client.Replicas(tb.Context(), MasterName).Val()
		return len(replicas) == 1 && replicas[0]["flags"] == "slave"
	})
	old, promoted := s.Servers(tb)
	old.Kill()
	s.Await(tb, "the failover", func() bool {
		master, _ := s.Servers(tb)
		return master == promoted
	})
	s.Restart(tb, old)
}

// Restart starts a server empty, in the role that the Sentinel gives it. A replica then catches up.
func (s *Sentinel) Restart(tb testing.TB, server *Redis) {
	tb.Helper()
	master, _ := s.Servers(tb)
	if server.args = s.serverArgs(); server != master {
		server.args = s.replicaArgs(master)
	}
	server.Restart(tb)
	if server != master {
		s.awaitReplica(tb, master)
	}
}
