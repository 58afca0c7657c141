package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// The test plays systemd: it holds the socket, and hands it to one process after another.
func TestRestartsOnAnInheritedSocketFailNoDelivery(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.New(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", g.Address)
	require.NoError(t, err)
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	require.NoError(t, err)
	defer socket.Close()

	// A socket's path must be shorter than a test's own folder may be.
	short, err := os.MkdirTemp("", "notify")
	require.NoError(t, err)
	defer os.RemoveAll(short)
	notices, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(short, "socket")})
	require.NoError(t, err)
	defer notices.Close()
	notice := func() string {
		text := make([]byte, 256)
		require.NoError(t, notices.SetReadDeadline(time.Now().Add(time.Minute)))
		n, err := notices.Read(text)
		require.NoError(t, err)
		return string(text[:n])
	}
	start := func() {
		serve := harness.Command(t, g.Dir, "serve")
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `LISTEN_PID=$$ exec "$0" "$@"`}, serve.Args...)...)
		cmd.Dir, cmd.Env, cmd.ExtraFiles = serve.Dir, serve.Env, []*os.File{socket}
		cmd.Env = append(cmd.Env, "LISTEN_FDS=1", "NOTIFY_SOCKET="+notices.LocalAddr().String())
		g.Process = testserver.Start(t, cmd)
		require.Equal(t, "READY=1", notice())
	}

	start()
	load := startSteadyLoad(t, g)
	for range 6 {
		load.awaitMore()
		g.Signal(syscall.SIGTERM)
		require.Equal(t, "STOPPING=1", notice())
		require.Zero(t, g.ExitCode())
		start()
	}
	load.awaitMore()
	load.stop()
	receiver.Await("every answered event", func(calls []harness.Call) bool {
		delivered := map[event.Digest]bool{}
		for _, call := range calls {
			digest, _ := event.ParseID(call.Event.ID)
			delivered[digest] = true
		}
		return int64(len(delivered)) == load.answered.Load()
	})
}

func TestThePackagedConfigIsValidOnceItsVariablesAreFilledIn(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.InProcess, "")
	for _, name := range []string{"cmsgate.yaml", "cmsgate.env"} {
		g.WriteFile(name, textOf(t, testserver.Root(t), "packaging", "deb", name))
	}
	assert.NotZero(t, g.Run("check").Code)
	g.WriteFile("cmsgate.env", "CMSGATE_DOMAIN=hooks.example.com\nWILLO_SECRET="+harness.WilloSecret)
	result := g.Run("check")
	assert.Zero(t, result.Code, result.Stderr)
	assert.Regexp(t, `^cmsgate \S+ \(go1\.\S+, \w+/\w+\)`, g.Run("version").Stdout)
}
